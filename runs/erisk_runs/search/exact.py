"""Comparing each query with every item."""

from pathlib import Path

import numpy as np

from erisk_runs.search.index import Index
from erisk_runs.stage import Bools, Floats, Ints

GROUP = 16


class Exact(Index):
    """The vectors are all that it needs, and it ignores effort."""

    def build(self, seed: int) -> None:
        pass

    def save(self, path: Path) -> None:
        pass

    def load(self, path: Path) -> None:
        pass

    def candidates(self, queries: Floats, k: int, effort: int) -> Ints:
        cosines = queries @ self.vectors.T
        groups, left_over = divmod(len(self.vectors), GROUP)
        if groups <= k:
            return _highest(cosines, k)
        # The k nearest lie in the k groups with the highest peaks, which are far quicker to rank.
        peaks = cosines[:, : groups * GROUP].reshape(-1, GROUP, groups).max(axis=1)
        members = _highest(peaks, k)[:, :, None] + groups * np.arange(GROUP)
        rest = np.tile(groups * GROUP + np.arange(left_over), (len(queries), 1))
        items = np.hstack([members.reshape(len(queries), -1), rest])
        best = _highest(np.take_along_axis(cosines, items, axis=1), k)
        return np.take_along_axis(items, best, axis=1)


def completed(items: Ints, short: Bools, queries: Floats, vectors: Floats) -> Ints:
    """Search exactly for the queries on which an approximate index came up short."""
    if short.any():
        items[short] = Exact(vectors).candidates(queries[short], items.shape[1], effort=0)
    return items


def _highest(values: Floats, k: int) -> Ints:
    return np.argpartition(values, -k, axis=1)[:, -k:]
