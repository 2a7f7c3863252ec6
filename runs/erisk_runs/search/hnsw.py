"""HNSW, from usearch: a layered graph of neighbours."""

from pathlib import Path

import numpy as np
import usearch.index

from erisk_runs.parallel import CORES
from erisk_runs.search.exact import completed
from erisk_runs.search.index import Index
from erisk_runs.stage import Floats, Ints


class Hnsw(Index):
    """Effort is HNSW's `ef`."""

    def __init__(self, vectors: Floats) -> None:
        super().__init__(vectors)
        self._graph = usearch.index.Index(
            ndim=vectors.shape[1], metric="ip", dtype="f32", connectivity=16, expansion_add=64
        )

    def build(self, seed: int) -> None:
        # usearch takes no seed. On one thread, the graph depends only on the order of its items.
        order = np.random.default_rng(seed).permutation(len(self.vectors))
        self._graph.add(order, self.vectors[order], threads=1)

    def save(self, path: Path) -> None:
        path.write_bytes(self._graph.save())

    def load(self, path: Path) -> None:
        self._graph.load(path.read_bytes())

    def candidates(self, queries: Floats, k: int, effort: int) -> Ints:
        self._graph.expansion_search = effort
        found = self._graph.search(queries, k, threads=min(CORES, 1 + len(queries) // 32))
        counts = found.counts if len(queries) > 1 else np.array([len(found)])
        items = np.resize(found.keys, (len(queries), k)).astype(np.int64)
        return completed(items, counts < k, queries, self.vectors)
