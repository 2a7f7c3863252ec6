"""Opening a post's picture, which needs no torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image

from erisk_runs.support.errors import InputError


@contextmanager
def open_picture(path: Path) -> Iterator[Image.Image]:
    """Only the header is read, until pixels are asked for."""
    try:
        with Image.open(path) as picture:
            yield picture
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or "it is damaged, too large or no picture"
        raise InputError(f"cannot read the image {str(path)!r}: {cause}") from None
