"""Spreading work over the cores, for libraries that let go of Python's lock while they compute."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_threads = ThreadPoolExecutor(min(os.cpu_count() or 1, 32))


def in_parallel(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    return list(_threads.map(work, items) if len(items) > 1 else map(work, items))
