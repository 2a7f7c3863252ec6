"""Writing users out as the organisers hand a collection out."""

from collections.abc import Sequence
from pathlib import Path
from xml.sax.saxutils import escape

import orjson

from erisk_bot.corpus.threads import thread_record
from erisk_runs.core.writing import User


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
