"""Spreading work over the cores, for libraries that let go of Python's lock while they compute."""

import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from multiprocessing import parent_process
from pathlib import Path
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = min(os.process_cpu_count() or 1, 32)
OMP_PAUSE_SOFT = 1
FORKED_WITHOUT_EXEC = 0x40  # among the flags of a Linux process
_threads = ThreadPoolExecutor(CORES)


def in_parallel[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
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
    if sys.platform != "linux" or _is_fork():
        return  # a fork has none of its parent's threads, and would wait for them for ever
    for openmp in ThreadpoolController().select(prefix="libgomp").lib_controllers:
        if pause := getattr(openmp.dynlib, "omp_pause_resource_all", None):  # since GCC 9
            pause(OMP_PAUSE_SOFT)


def _is_fork() -> bool:
    flags = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6])
    return bool(flags & FORKED_WITHOUT_EXEC or parent_process())  # a sandbox may show no flags


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
