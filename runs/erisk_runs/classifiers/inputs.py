"""A network's inputs, and their batches: examples of like length together, so little is padding."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from erisk_runs.support.arrays import Ints
from erisk_runs.support.hardware import longest_first

BATCHES_A_BUCKET = 50  # sorted together; more would waste less, and shuffle less


class Inputs(NamedTuple):
    lengths: Ints  # of each example, in tokens or whatever else costs time
    batch: Callable[[Ints], dict[str, torch.Tensor]]  # the network's arguments for some rows
    lightness: int = 1  # how many times more of them than of a transformer's tokens fill a pass

    @classmethod
    def fixed(cls, **arrays: Any) -> Inputs:
        """Arrays of floats with a row for each example."""
        tensors = {name: torch.tensor(np.asarray(a, np.float32)) for name, a in arrays.items()}
        count = len(next(iter(tensors.values())))
        return cls(np.ones(count, int), lambda rows: {n: t[rows] for n, t in tensors.items()})

    @classmethod
    def sequences(cls, sequences: Sequence[NDArray[Any]]) -> Inputs:
        """Token numbers or vectors, for a small network that takes `items` and `lengths`."""
        lengths = np.array([len(sequence) for sequence in sequences])

        def batch(rows: Ints) -> dict[str, torch.Tensor]:
            items = padded([sequences[row] for row in rows])
            return {"items": items, "lengths": torch.from_numpy(lengths[rows])}

        return cls(lengths, batch, lightness=32)

    def shuffled(self, rows: Ints, size: int, random: np.random.Generator) -> list[Ints]:
        """One epoch's batches."""
        buckets = _split(random.permutation(rows), size * BATCHES_A_BUCKET)
        batches = [b for rows in buckets for b in _split(longest_first(rows, self.lengths), size)]
        return [batches[number] for number in random.permutation(len(batches))]


def padded(sequences: Sequence[Any], value: int = 0) -> torch.Tensor:
    """Numbers or vectors, filled up at their end to the longest row, and to one place at least."""
    item = np.shape(sequences[0])[1:]
    shape = (len(sequences), max(1, *map(len, sequences)), *item)
    matrix = np.full(shape, value, np.float32 if item else np.int64)
    for row, sequence in zip(matrix, sequences, strict=True):
        row[: len(sequence)] = sequence
    return torch.from_numpy(matrix)


def _split(rows: Ints, size: int) -> list[Ints]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]
