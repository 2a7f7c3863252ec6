"""The feed-forward half of a deep averaging network, which makes vectors short."""

from typing import Any, NamedTuple

import numpy as np

from erisk_runs.stage import Bools, Floats
from erisk_runs.vectors import unit

HIDDEN = 128


class Network(NamedTuple):
    """A hidden layer beside a linear shortcut. Without biases, a blank writing stays at zero."""

    shortcut: Any  # numpy arrays, or torch tensors while it is trained
    hidden: Any
    output: Any

    @classmethod
    def untrained(cls, vectors: Floats, positive: Bools, dimensions: int, seed: int) -> Network:
        """A projection on the main axes of the vectors, with as much say for the few positives."""
        parts = [part for part in (vectors, vectors[positive]) if len(part)]
        axes = np.linalg.eigh(sum(part.T @ part / len(part) for part in parts)).eigenvectors
        shortcut = np.ascontiguousarray(axes[:, ::-1][:, :dimensions], dtype=np.float32)
        hidden = np.random.default_rng(seed).standard_normal((len(axes), HIDDEN), np.float32)
        return cls(shortcut, hidden, np.zeros((HIDDEN, shortcut.shape[1]), np.float32))

    def forward(self, vectors: Any) -> Any:
        active = (vectors @ self.hidden).clip(min=0) * HIDDEN**-0.5
        return vectors @ self.shortcut + active @ self.output

    def encode(self, vectors: Floats) -> Floats:
        return unit(self.forward(vectors))
