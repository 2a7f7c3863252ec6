"""Telling whether files have changed."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

_UNREAD = (".", "__pycache__")  # names of what changes by itself, such as .git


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
