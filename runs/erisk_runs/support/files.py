"""Writing files whole or not at all, and telling whether they have changed."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from erisk_runs.support.errors import InputError

_UNREAD = (".", "__pycache__")  # names of what changes by itself, such as .git


@contextmanager
def written(path: Path, *, private: bool = True) -> Iterator[Path]:
    """A free path at which to make a file or folder, which then takes the place of `path`.

    Only its owner may read it, if it is `private`. A link at `path` is followed.
    """
    with writing(path):
        if path.is_char_device() or path.is_fifo():  # such as /dev/stdout
            yield path
            return
        place = path.resolve()
        staging = Path(tempfile.mkdtemp(dir=place.parent, prefix=f".{place.name[:50]}."))
        new, old = staging / "new", staging / "old"
        try:
            yield new
            _sync(new)
            if private:
                new.chmod(0o700 if new.is_dir() else 0o600)
            elif place.exists():
                shutil.copymode(place, new)
            if new.is_dir() and place.is_dir():  # no system swaps two folders portably
                place.rename(old)
            new.replace(place)
        finally:
            if old.exists() and not place.exists():
                old.rename(place)
            shutil.rmtree(staging)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns the ways in which a file fails to be written into one message that names it."""
    try:
        yield
    except FileExistsError as error:
        raise InputError(f"cannot write {path}: {error.filename} is not a folder") from None
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None


def _sync(made: Path) -> None:
    for path in filter(Path.is_file, [made, *made.rglob("*")]):
        with path.open("ab") as file:
            os.fsync(file.fileno())


def files_in(path: object) -> list[Path]:
    """A file, or those in a folder. What is no path, such as a model's id, has none."""
    if not isinstance(path, Path):
        return []
    if not path.is_dir():
        return [path]
    inside = (file.relative_to(path) for file in path.rglob("*") if file.is_file())
    return sorted(path / f for f in inside if not any(p.startswith(_UNREAD) for p in f.parts))


def digest_of(files: Iterable[Path]) -> str:
    """Of the files' contents in this order, whatever their names."""
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
