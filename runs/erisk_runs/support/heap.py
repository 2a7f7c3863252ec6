"""Keeping Python's cycle collector from walking millions of writings again and again."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

ALLOCATIONS = 200_000  # between collections


@contextmanager
def rare_collections() -> Iterator[None]:
    """Only around our own reading of writings: a model's garbage would pile up meanwhile."""
    usual = gc.get_threshold()
    gc.set_threshold(ALLOCATIONS, *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@contextmanager
def frozen_heap() -> Iterator[None]:
    """What exists by now is not walked. New garbage is collected as usual."""
    if gc.get_freeze_count():
        yield
        return
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
