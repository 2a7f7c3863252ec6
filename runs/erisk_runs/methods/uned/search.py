"""Nearest-neighbour search among unit vectors: exact, with Annoy or with HNSW."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from erisk_runs.support.arrays import Bools, Floats, Ints
from erisk_runs.support.errors import InputError
from erisk_runs.support.threads import CORES, in_parallel

BLOCK = 128  # queries at a time
GROUP = 16
TREES = 15
QUERIES_A_TASK = 32
REQUIRED = 0.8
AIM = 0.83  # leaves a margin for writings unlike the training ones

IndexKind = Literal["annoy", "hnsw", "exact"]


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


class Annoy(Index):
    """Effort is Annoy's `search_k`, for each tree."""

    def __init__(self, vectors: Floats) -> None:
        from annoy import AnnoyIndex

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


class Hnsw(Index):
    """Effort is HNSW's `ef`."""

    def __init__(self, vectors: Floats) -> None:
        import usearch.index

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


def new_index(kind: IndexKind, vectors: Floats) -> Index:
    kinds: dict[str, Callable[[Floats], Index]] = {"annoy": Annoy, "hnsw": Hnsw, "exact": Exact}
    return kinds[kind](vectors)


def recall(found: Floats, true: Floats) -> float:
    """From distances as queries x k, so that a true neighbour's duplicate counts as found."""
    return float(np.mean(found <= true[:, -1:] + 1e-6))


def least_effort(index: Index, queries: Floats, k: int) -> int:
    """The effort at which recall reaches `AIM`.

    A query may be in the index, so its nearest neighbour earns no credit.
    """
    true = Exact(index.vectors).search(queries, k + 1).distances
    asked = true.shape[1]
    effort = 8
    while effort < len(index.vectors):
        hits = asked * recall(index.search(queries, asked, effort).distances, true)
        if hits - 1 >= AIM * (asked - 1):
            break
        effort += effort // 5
    return effort
