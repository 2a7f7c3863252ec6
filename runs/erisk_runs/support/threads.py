"""Spreading work over the cores, for libraries that let go of Python's lock while they compute."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_ALLOTTED = os.environ.get("SLURM_CPUS_PER_TASK", "")  # not every cluster pins a job to its cores
CORES = min(os.process_cpu_count() or 1, int(_ALLOTTED) if _ALLOTTED.isdecimal() else 32, 32) or 1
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


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """For loading a network that another thread will run.

    Each thread that computes gets a team of OpenMP's threads. With more of those than cores they
    sleep between operations, and a small network takes twice as long.
    """
    import torch

    usual = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(usual)
