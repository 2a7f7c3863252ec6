"""Writing users out: as JSON Lines, or as the organisers hand a collection out."""

from collections.abc import Sequence
from pathlib import Path
from xml.sax.saxutils import escape

import orjson

from erisk_bot.corpus.corpus import Corpus
from erisk_bot.corpus.histories import thread_record
from erisk_runs.core.writing import User, Writing
from erisk_runs.support.errors import InputError
from erisk_runs.support.files import written


def export(corpus: Corpus, path: Path) -> None:
    """Writes a writing a row, whole or not at all, and readable by its owner alone."""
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


def write_corpus(users: Sequence[User], folder: Path) -> None:
    """Writes a file for each user in eRisk's layout, JSON for threads, and the truth file."""
    (folder / "data").mkdir(parents=True, exist_ok=True)
    for user in users:
        if threads := [thread_record(w.thread) for w in user.writings if w.thread]:
            if len(threads) < len(user.writings):
                raise ValueError(f"only some of {user.nick}'s writings have a thread")
            (folder / "data" / f"{user.nick}.json").write_bytes(orjson.dumps(threads))
        else:
            (folder / "data" / f"{user.nick}.xml").write_bytes(_xml(user).encode())
    if truth := "".join(f"{u.nick} {u.label}\n" for u in users if u.label is not None):
        (folder / "risk_golden_truth.txt").write_bytes(truth.encode())


def _xml(user: User) -> str:
    def field(tag: str, value: str) -> str:
        kept = escape(value, {"\r": "&#13;"})
        return f"\t<{tag}> {kept} </{tag}>\n"

    writings = "".join(
        "<WRITING>\n"
        + field("TITLE", w.title)
        + field("DATE", str(w.date or "").removesuffix("+00:00"))
        + field("INFO", "synthetic post")
        + field("TEXT", w.text)
        + "</WRITING>\n"
        for w in user.writings
    )
    return f"<INDIVIDUAL>\n<ID>{escape(user.nick)}</ID>\n{writings}</INDIVIDUAL>\n"
