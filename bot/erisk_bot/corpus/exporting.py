"""A corpus as JSON Lines, one writing a row."""

from pathlib import Path

import orjson

from erisk_bot.corpus.corpus import Corpus
from erisk_bot.corpus.threads import thread_record
from erisk_runs.core.writing import User, Writing
from erisk_runs.support.errors import InputError
from erisk_runs.support.files import written


def export(corpus: Corpus, path: Path) -> None:
    """Writes the whole file or nothing, readable by its owner alone."""
    if path.suffix.lower() not in {".jsonl", ".ndjson"}:
        raise InputError(f"{path}: an export is JSON Lines, so its name should end in .jsonl")
    with written(path) as partial, partial.open("wb") as stream:
        for user in corpus.users:
            stream.writelines(_row(user, w, corpus.split_of.get(user.nick)) for w in user.writings)


def _row(user: User, writing: Writing, split: str | None) -> bytes:
    row: dict[str, object] = {
        "nick": user.nick,
        "label": user.label,
        "date": writing.date,
        "title": writing.title,
        "text": writing.text,
    }
    if split is not None:
        row["split"] = split
    if writing.thread:
        row["thread"] = thread_record(writing.thread)
    return orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE)
