"""Writing a file whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from erisk_runs import InputError


@contextmanager
def written(path: Path) -> Iterator[Path]:
    """A file to fill, readable by its owner alone, which then takes the place of `path`."""
    with writing(path):
        handle, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
        os.close(handle)
        try:
            yield Path(name)
            Path(name).replace(path)
        finally:
            Path(name).unlink(missing_ok=True)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns the ways in which a file fails to be written into one message that names it."""
    try:
        yield
    except FileExistsError as error:
        raise InputError(f"cannot write {path}: {error.filename} is not a folder") from None
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None
