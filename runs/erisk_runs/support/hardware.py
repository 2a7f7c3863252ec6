"""Where a network runs, and how much it takes in one pass."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from erisk_runs.support.arrays import Ints

if TYPE_CHECKING:
    import torch

TOKENS_ON_CPU = 1024  # stays in its cache
TOKENS_ON_GPU = 16_384


def best_device(named: str | None = None) -> torch.device:
    """The one named, or else a GPU if there is one."""
    import torch

    found = torch.accelerator.is_available() and torch.accelerator.current_accelerator()
    return torch.device(named or found or "cpu")


def has_gpu() -> bool:
    return best_device().type != "cpu"


def has_bfloat16(device: torch.device) -> bool:
    import torch

    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def tokens_a_pass(device: torch.device) -> int:
    return TOKENS_ON_CPU if device.type == "cpu" else TOKENS_ON_GPU


def longest_first(rows: Ints, lengths: Ints) -> Ints:
    return rows[np.argsort(-lengths[rows], kind="stable")]


def passes(rows: Ints, lengths: Ints, budget: int) -> Iterator[Ints]:
    """Rows of like length together, as many as fit the budget once padded, and one at least."""
    waiting = longest_first(rows, lengths)
    while len(waiting):
        part, waiting = np.split(waiting, [max(1, budget // max(1, lengths[waiting[0]]))])
        yield part
