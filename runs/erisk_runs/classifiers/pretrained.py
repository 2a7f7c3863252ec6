"""Pretrained transformers: loading, truncating, freezing, storing, and standard fine-tuning."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from pydantic import Field
from safetensors.torch import load_model
from transformers import AutoModel

from erisk_runs.classifiers.base import Examples, Post
from erisk_runs.classifiers.inputs import Inputs, padded
from erisk_runs.classifiers.loop import WEIGHTS, Outputs, save_weights
from erisk_runs.classifiers.network import Network
from erisk_runs.support.arrays import Ints
from erisk_runs.support.errors import InputError
from erisk_runs.support.hub import DEFAULT_MODEL, Checkpoint, ModelName

CHARACTERS_A_TOKEN = 20  # at most; a huge post is cut before the tokenizer has to read it


class Headed(torch.nn.Module):
    """A Hugging Face model, and whatever layers we add to it."""

    def __init__(self, model: Any, head: torch.nn.Module) -> None:
        super().__init__()
        self.model, self.head = model, head


class Pretrained(Network):
    """Reads `max_tokens` at the `keep` of a post, or fewer if the model takes no more."""

    model: ModelName = DEFAULT_MODEL
    max_tokens: int = Field(128, ge=8)
    keep: Literal["start", "end"] = "start"
    freeze_embeddings: bool = True
    frozen_layers: int = Field(0, ge=0)  # the lowest ones
    dropout: float = Field(0.1, ge=0, lt=1)  # at most; a model's own may be lower
    epochs: int = Field(3, ge=1)
    bfloat16: bool = True
    _network: Headed
    _checkpoint: Checkpoint
    _config: Any
    _tokenizer: Any

    def assemble(self) -> Headed:
        """The network, around a model from `pretrained`."""
        raise NotImplementedError

    @property
    def slow(self) -> bool:
        return True

    @property
    def usual_rate(self) -> float:
        """1e-4 for MiniLM, 5e-5 for DistilBERT, 2e-5 for a large model."""
        return float(0.1 / self._config.hidden_size / self._config.num_hidden_layers**0.5)

    def prepare(self, examples: Examples) -> None:
        self.open(self.model)

    def open(self, source: str | Path) -> None:
        self._checkpoint = Checkpoint(source, self.keep)
        self._config, self._tokenizer = self._checkpoint.config, self._checkpoint.tokenizer
        if self._tokenizer.pad_token is None:
            raise InputError(f"the model '{source}' cannot pad: choose an encoder, such as BERT")

    def pretrained(self, architecture: Any, **options: Any) -> Any:
        for name, value in self._config.to_dict().items():
            if "drop" in name and isinstance(value, float):
                # Dropout within attention draws a number for each pair of tokens, which is slow.
                setattr(self._config, name, 0.0 if "att" in name else min(value, self.dropout))
        if self.place.type == "cpu":  # where the fused attention's backward pass is far slower
            options["attn_implementation"] = "eager"
        return self._checkpoint.load(architecture, **options)

    def build(self) -> Headed:
        network = self.assemble()
        base = network.model.base_model
        if self.freeze_embeddings:
            getattr(base, "embeddings", base.get_input_embeddings()).requires_grad_(False)
        stacks = (part for part in base.modules() if isinstance(part, torch.nn.ModuleList))
        for layer in list(next(stacks, []))[: self.frozen_layers]:
            layer.requires_grad_(False)
        return network

    def tokens(self, posts: Sequence[Post], hypotheses: Sequence[str] = ()) -> Inputs:
        """Each post alone, or paired with each of the hypotheses, which are never cut."""
        limit = min(self.max_tokens, self._checkpoint.most_tokens)
        most, copies = limit * CHARACTERS_A_TOKEN, len(hypotheses) or 1
        texts = [p.text[:most] if self.keep == "start" else p.text[-most:] for p in posts]
        for hypothesis in hypotheses:
            if len(self._tokenizer("", hypothesis)["input_ids"]) > limit // 2:
                raise InputError(
                    f"'{hypothesis}' takes over half of the {limit} tokens that are read: "
                    "shorten it, or raise 'max_tokens'"
                )
        tokens = self._tokenizer(
            [text for text in texts for _ in range(copies)],
            list(hypotheses) * len(texts) or None,
            truncation="only_first",
            max_length=limit,
        ).data
        filling = {"input_ids": self._tokenizer.pad_token_id}

        def batch(rows: Ints) -> dict[str, torch.Tensor]:
            pairs = (rows[:, None] * copies + np.arange(copies)).ravel()
            return {n: padded([t[p] for p in pairs], filling.get(n, 0)) for n, t in tokens.items()}

        lengths = np.array([len(ids) for ids in tokens["input_ids"]])
        return Inputs(lengths.reshape(-1, copies).sum(axis=1), batch)

    def write(self, folder: Path) -> None:
        self._network.model.save_pretrained(folder / "model")
        self._tokenizer.save_pretrained(folder / "model")
        save_weights(self._network.head, folder)

    def read(self, folder: Path) -> None:
        self.open(folder / "model")
        self._network = self.build()
        load_model(self._network.head, folder / WEIGHTS)
        self._network.to(self.place)


class FineTuned(Pretrained):
    """A new layer, with an output for each label, over the mean of the model's token vectors."""

    def inputs(self, posts: Sequence[Post]) -> Inputs:
        return self.tokens(posts)

    def assemble(self) -> Headed:
        head = torch.nn.Linear(self._config.hidden_size, len(self.labels))
        return _Pooled(self.pretrained(AutoModel), head)


class _Pooled(Headed):
    def forward(self, **tokens: torch.Tensor) -> Outputs:
        states = self.model(**tokens).last_hidden_state
        mask = tokens["attention_mask"].unsqueeze(-1)
        with torch.autocast(states.device.type, enabled=False):  # or many scores would tie
            vectors = (states.float() * mask).sum(dim=1) / mask.sum(dim=1).clamp(min=1)
            return Outputs(self.head(vectors), vectors)
