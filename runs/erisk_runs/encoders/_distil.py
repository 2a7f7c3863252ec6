"""Distilling a sentence-transformer into a table with a vector for each of its tokens."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import structlog
from platformdirs import user_cache_path
from safetensors import SafetensorError
from safetensors.numpy import load, save

from erisk_runs.errors import InputError
from erisk_runs.hub import identity, loading
from erisk_runs.progress import track
from erisk_runs.sentences.network import open_model
from erisk_runs.stage import Floats
from erisk_runs.support.files import written

BATCH = 512

log = structlog.get_logger()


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

    teacher = open_model(model)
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
