"""Progress bars with a time estimate, drawn on standard error when it is a terminal."""

from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def track[T](items: Iterable[T], doing: str, total: int | None = None) -> Iterable[T]:
    return tqdm(items, desc=doing, total=total, leave=False, disable=None, delay=0.5)
