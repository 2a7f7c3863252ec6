"""Where results may be written: never over a journal or over labels."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from erisk_bot.corpus import read_truth
from erisk_bot.corpus.hints import WordLabelsError
from erisk_bot.journal.files import ENDINGS, is_database
from erisk_runs import InputError
from erisk_runs.support.files import writing, written


def check_destination(path: Path) -> None:
    """Other commands take the truth where these take a file to write, as in `export truth.csv`."""
    place = Path(os.path.realpath(path))
    with writing(path):
        if place.is_dir():
            raise InputError(f"{path} is a folder; name a file to write")
        if any(is_database(Path(str(place).removesuffix(e))) for e in (*ENDINGS, ".lock")):
            raise InputError(f"{path} is a journal or part of one; writing there would erase it")
        if _holds_labels(place):
            raise InputError(f"{path} holds labels, and writing there would erase them")


def save(files: Sequence[tuple[Path, bytes]], private: Path | None) -> None:
    """Check every path before writing any. Only its owner may read the `private` file."""
    places = [Path(os.path.realpath(path)) for path, _ in files]
    for (path, _), place in zip(files, places, strict=True):
        if places.count(place) > 1:
            raise InputError(f"{path} is named for two of the report's files")
        check_destination(path)
        with writing(path):
            place.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as all_or_none:
        for path, content in files:
            all_or_none.enter_context(written(path, private=path == private)).write_bytes(content)


def _holds_labels(path: Path) -> bool:
    try:
        return path.is_file() and bool(read_truth(path))
    except InputError as error:
        return isinstance(error, WordLabelsError)
