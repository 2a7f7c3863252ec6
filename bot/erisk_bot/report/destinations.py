"""Saving a report's files, never over a journal."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from erisk_bot.journal.files import ENDINGS, is_database
from erisk_runs import InputError


def save(files: Sequence[tuple[Path, bytes]], private: Path | None) -> None:
    """Check every path before writing any. Only its owner may read the `private` file."""
    places = [Path(os.path.realpath(path)) for path, _ in files]
    for (path, _), place in zip(files, places, strict=True):
        with _naming(path):
            if places.count(place) > 1:
                raise InputError(f"{path} is named for two of the report's files")
            if place.is_dir():
                raise InputError(f"{path} is a folder; name a file for the report")
            if any(is_database(Path(str(place).removesuffix(e))) for e in (*ENDINGS, ".lock")):
                raise InputError(f"{path} is a journal or part of one; a report would erase it")
            place.parent.mkdir(parents=True, exist_ok=True)
    for path, content in files:
        with _naming(path), path.open("wb") as file:
            if path == private and path.is_file():
                path.chmod(0o600)
            file.write(content)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except FileExistsError as error:
        raise InputError(f"cannot write {path}: {error.filename} is not a folder") from None
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
