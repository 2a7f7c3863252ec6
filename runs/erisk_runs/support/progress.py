"""Progress bars with a time estimate, drawn on standard error when it is a terminal."""

from collections.abc import Iterable
from multiprocessing import parent_process

from tqdm import tqdm


def track[T](items: Iterable[T], doing: str, total: int | None = None) -> Iterable[T]:
    """A worker process draws none, as its parent has the terminal."""
    hidden = True if parent_process() else None
    return tqdm(items, desc=doing, total=total, leave=False, disable=hidden, delay=0.5)
