"""Spreading work over the cores, for libraries that let go of Python's lock while they compute."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from multiprocessing import parent_process
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = min(os.cpu_count() or 1, 32)
OMP_PAUSE_SOFT = 1
_FIRST_PROCESS = os.getpid()
_threads = ThreadPoolExecutor(CORES)


def in_parallel(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    return list(_threads.map(work, items) if len(items) > 1 else map(work, items))


def one_blas_thread() -> AbstractContextManager[object]:
    """For a small product: BLAS's other threads would spin on after it, and hold the cores.

    It is cheap enough for every round, as it knows only the libraries loaded before its first call.
    """
    limit: AbstractContextManager[object] = _blas().limit(limits=1)
    return limit


def dismiss_openmp_threads() -> None:
    """End the OpenMP threads of this thread, before another one takes the models over.

    Once GNU OpenMP has more threads than cores, they all sleep between operations, and PyTorch
    takes over twice as long for a small network. They come back when they are needed.
    """
    if parent_process() or os.getpid() != _FIRST_PROCESS:
        return  # a fork has none of its parent's threads, and would wait for them for ever
    for openmp in ThreadpoolController().select(prefix="libgomp").lib_controllers:
        if pause := getattr(openmp.dynlib, "omp_pause_resource_all", None):  # since GCC 9
            pause(OMP_PAUSE_SOFT)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
