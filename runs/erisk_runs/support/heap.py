"""Keeping Python's cycle collector from walking millions of writings again and again."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

ALLOCATIONS = 200_000  # between collections; Python's own 700 costs a third of a replay's time


@contextmanager
def rare_collections() -> Iterator[None]:
    usual = gc.get_threshold()
    gc.set_threshold(ALLOCATIONS, *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)
