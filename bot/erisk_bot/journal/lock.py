"""One bot to a journal. The operating system holds the lock, so a dead bot's clears itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from erisk_runs import InputError


@contextmanager
def locked(journal: Path) -> Iterator[None]:
    lock = _lock(journal)
    try:
        lock.acquire(timeout=1)  # `status` may be holding it for an instant
    except Timeout:
        raise InputError(
            f"another bot is using {journal}; look at it with `erisk-bot status`, "
            "and stop it before starting this one"
        ) from None
    try:
        yield
    finally:
        lock.release()


def in_use(journal: Path) -> bool:
    lock = _lock(journal)
    if not Path(lock.lock_file).exists():  # trying it would make one
        return False
    try:
        with lock.acquire(timeout=0):
            return False
    except Timeout:
        return True
    except OSError:  # a folder that cannot be written to has no bot in it
        return False


def _lock(journal: Path) -> BaseFileLock:
    return FileLock(f"{journal.resolve()}.lock", mode=0o600)
