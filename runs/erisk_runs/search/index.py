"""The one interface of neighbour search."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import NamedTuple

import numpy as np

from erisk_runs.stage import Floats, Ints

BLOCK = 128  # queries at a time


class Found(NamedTuple):
    """Neighbours as queries x k, nearest first, by cosine distance (0 to 2)."""

    items: Ints
    distances: Floats


class Index(ABC):
    """Finds a query's nearest among unit vectors. Call `build` or `load` before `search`."""

    def __init__(self, vectors: Floats) -> None:
        self.vectors = np.ascontiguousarray(vectors, dtype=np.float32)

    @abstractmethod
    def build(self, seed: int) -> None: ...

    @abstractmethod
    def save(self, path: Path) -> None: ...

    @abstractmethod
    def load(self, path: Path) -> None: ...

    @abstractmethod
    def candidates(self, queries: Floats, k: int, effort: int) -> Ints:
        """Exactly `k` items for each query, in any order."""

    def search(self, queries: Floats, k: int, effort: int = 0) -> Found:
        """`effort` is about how many items to look at: more is slower and misses fewer."""
        k = min(k, len(self.vectors))
        queries = np.ascontiguousarray(queries, dtype=np.float32)
        items, distances = np.empty((len(queries), k), np.int32), np.empty((len(queries), k))
        for start in range(0, len(queries), BLOCK):
            rows = slice(start, start + BLOCK)
            found = self.candidates(queries[rows], k, effort)
            # Each library has its own measure, so distances are worked out here for all of them.
            cosines = np.einsum("qkd,qd->qk", self.vectors[found], queries[rows])
            order = np.lexsort((found, -cosines))
            items[rows] = np.take_along_axis(found, order, axis=1)
            distances[rows] = np.clip(1 - np.take_along_axis(cosines, order, axis=1), 0, 2)
        return Found(items, distances)
