"""The averaging half of a deep averaging network, distilled from a sentence-transformer."""

from pathlib import Path

import numpy as np
from pydantic import Field
from safetensors.numpy import load_file, save_file

from erisk_runs.encoders._distil import token_table
from erisk_runs.encoders.tokens import Tokens
from erisk_runs.stage import Batch, Floats, Output, Stage, Step
from erisk_runs.training import Training
from erisk_runs.vectors import unit


class Dan(Stage):
    """A writing's weighted average of token vectors, as a unit float32 vector (zeros if blank).

    The model of `tokens` is the teacher. A token that makes up a share p of the training text
    weighs `smoothing / (smoothing + p)`. No label is read.
    """

    tokens: Tokens
    smoothing: float = Field(1e-3, gt=0)
    _table: Floats

    @property
    def needs_training(self) -> bool:
        return True

    def step(self, batch: Batch) -> Step:
        return Step(unit(batch.inputs[0] @ self._table))

    def fit(self, training: Training) -> Output:
        counts = np.asarray(training.output(self.tokens).sum(axis=0, dtype=float)).ravel()
        weights = self.smoothing / (self.smoothing + counts / max(counts.sum(), 1))
        table = token_table(self.tokens.model, len(counts))
        # What all tokens have in common would make every two long writings look alike.
        common = np.average(table, axis=0, weights=weights * counts) if counts.any() else 0
        self._table = ((table - common) * weights[:, None]).astype(np.float32)
        return training.play(self)

    def save(self, folder: Path) -> None:
        save_file({"table": self._table}, folder / "table.safetensors")

    def load(self, folder: Path) -> None:
        self._table = load_file(folder / "table.safetensors")["table"]
