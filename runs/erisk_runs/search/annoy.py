"""Annoy: a forest of random partitions."""

from pathlib import Path

import numpy as np
from annoy import AnnoyIndex

from erisk_runs.errors import InputError
from erisk_runs.parallel import in_parallel
from erisk_runs.search.exact import completed
from erisk_runs.search.index import Index
from erisk_runs.stage import Floats, Ints

TREES = 15
QUERIES_A_TASK = 32


class Annoy(Index):
    """Effort is Annoy's `search_k`, for each tree."""

    def __init__(self, vectors: Floats) -> None:
        super().__init__(vectors)
        self._forest = AnnoyIndex(vectors.shape[1], "angular")

    def build(self, seed: int) -> None:
        self._forest.set_seed(seed + 1)  # its generator must not start from 0
        for item, vector in enumerate(self.vectors):
            self._forest.add_item(item, vector.tolist())
        self._forest.build(TREES, n_jobs=1)  # more jobs would not repeat
        self._check()

    def save(self, path: Path) -> None:
        self._forest.save(str(path))

    def load(self, path: Path) -> None:
        self._forest.load(str(path))
        self._check()

    def candidates(self, queries: Floats, k: int, effort: int) -> Ints:
        def nearest(part: Floats) -> list[list[int]]:
            return [self._forest.get_nns_by_vector(q, k, effort * TREES) for q in part.tolist()]

        parts = np.array_split(queries, 1 + (len(queries) - 1) // QUERIES_A_TASK)
        found = [row for part in in_parallel(nearest, parts) for row in part]
        items = np.array([row if len(row) == k else [-1] * k for row in found])
        return completed(items, items[:, 0] < 0, queries, self.vectors)

    def _check(self) -> None:
        """Some compilers make an Annoy that returns wrong neighbours without a word."""
        sample = self.vectors[:: 1 + len(self.vectors) // 100]
        if np.mean(self.search(sample, 1, effort=50).distances < 1e-4) < 0.9:
            raise InputError(
                "Annoy does not find its own items, so it is miscompiled or its index is damaged: "
                'reinstall it with another compiler and train again, or set index = "hnsw"'
            )
