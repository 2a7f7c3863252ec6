"""The averaging half of a deep averaging network, distilled from a sentence-transformer."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import structlog
from platformdirs import user_cache_path
from pydantic import Field
from safetensors import SafetensorError
from safetensors.numpy import load, load_file, save, save_file

from erisk_runs.core.folds import Training
from erisk_runs.core.output import Gives, Output
from erisk_runs.core.stage import Batch, Stage
from erisk_runs.methods.tokens import Tokens
from erisk_runs.support.arrays import Floats, unit
from erisk_runs.support.errors import InputError
from erisk_runs.support.files import written
from erisk_runs.support.hub import identity, loading, sentence_model
from erisk_runs.support.progress import track

BATCH = 512

log = structlog.get_logger()


class Dan(Stage):
    """A writing's weighted average of token vectors, as a unit float32 vector (zeros if blank).

    The model of `tokens` is the teacher. A token that makes up a share p of the training text
    weighs `smoothing / (smoothing + p)`. No label is read.
    """

    gives = Gives.VECTORS

    tokens: Tokens
    smoothing: float = Field(1e-3, gt=0)
    _table: Floats

    @property
    def needs_training(self) -> bool:
        return True

    def step(self, batch: Batch) -> Output:
        return Output(vectors=unit(batch.inputs[0].vectors @ self._table))

    def fit(self, training: Training) -> None:
        counts = np.asarray(training.outputs[self.tokens].vectors.sum(axis=0, dtype=float)).ravel()
        weights = self.smoothing / (self.smoothing + counts / max(counts.sum(), 1))
        table = token_table(self.tokens.model, len(counts))
        # What all tokens have in common would make every two long writings look alike.
        common = np.average(table, axis=0, weights=weights * counts) if counts.any() else 0
        self._table = ((table - common) * weights[:, None]).astype(np.float32)

    def save(self, folder: Path) -> None:
        save_file({"table": self._table}, folder / "table.safetensors")

    def load(self, folder: Path) -> None:
        self._table = load_file(folder / "table.safetensors")["table"]


def token_table(model: str | Path, tokens: int) -> Floats:
    """The teacher's vector for each token on its own, computed once for each teacher."""
    with loading(model):
        path = user_cache_path("erisk-bot") / "token-tables" / f"{identity(model)}.safetensors"
    with suppress(OSError, SafetensorError):
        return load(path.read_bytes())["table"]
    log.info("distilling a token table", teacher=str(model))
    table = _distil(model, tokens)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with written(path) as new:
            new.write_bytes(save({"table": table}))
    except (OSError, InputError) as error:
        log.warning("cannot cache the token table", cause=str(error))
    return table


def _distil(model: str | Path, tokens: int) -> Floats:
    import torch

    teacher = sentence_model(model)
    example = teacher.tokenizer("a", return_special_tokens_mask=True)
    frame, special = example["input_ids"], example["special_tokens_mask"]
    place = special.index(0)
    frame = [token for n, token in enumerate(frame) if special[n] or n == place]
    parts = []
    with torch.inference_mode():
        for numbers in track(torch.split(torch.arange(tokens), BATCH), "distilling"):
            ids = torch.tensor(frame, device=teacher.device).repeat(len(numbers), 1)
            ids[:, place] = numbers
            features = teacher({"input_ids": ids, "attention_mask": torch.ones_like(ids)})
            parts.append(features["sentence_embedding"].float().cpu().numpy())
    return np.concatenate(parts)
