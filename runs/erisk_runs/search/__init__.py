"""Nearest-neighbour search among unit vectors. A library is imported only when it is named."""

from importlib import import_module
from typing import Literal

from erisk_runs.search.index import Index
from erisk_runs.stage import Floats

IndexKind = Literal["annoy", "hnsw", "exact"]


def new_index(kind: IndexKind, vectors: Floats) -> Index:
    index: type[Index] = getattr(import_module(f"{__name__}.{kind}"), kind.title())
    return index(vectors)
