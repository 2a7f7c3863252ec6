"""A table with one writing a row."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from erisk_bot.corpus.dates import DateParser, date_parser
from erisk_bot.corpus.part import Draft, Part, set_label
from erisk_bot.corpus.tables import Row, read_rows
from erisk_bot.corpus.threads import parse_thread
from erisk_bot.corpus.values import parse_flag, parse_text
from erisk_runs.errors import InputError

COLUMNS = ("nick", "text", "label", "title", "date")


def read_table(path: Path, columns: Mapping[str, str] | None) -> Part:
    part = Part(path)
    dates = date_parser(
        row.get("date") for _, row in read_rows(path, ["nick", "text"], ["date"], columns)
    )
    users: defaultdict[str, list[Draft]] = defaultdict(list)
    splits = set()
    for line, row in read_rows(path, COLUMNS[:2], [*COLUMNS[2:], "thread", "split"], columns):
        try:
            nick = _labelled_nick(row, part.labels)
            users[nick].append(_draft(row, nick, dates))
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
        splits.add(str(row.get("split")))
    if len(splits) > 1:
        part.notes.add("values of the column 'split', all read as one corpus", sorted(splits))
    for nick in list(users):
        part.add(nick, users.pop(nick))
    return part


def read_table_labels(path: Path, columns: Mapping[str, str] | None) -> dict[str, int]:
    labels: dict[str, int] = {}
    for line, row in read_rows(path, ["nick", "label"], columns=columns):
        try:
            _labelled_nick(row, labels)
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
    return labels


def _labelled_nick(row: Row, labels: dict[str, int]) -> str:
    nick = parse_text(row["nick"], "nick")
    if not nick:
        raise InputError("the nick is blank; every row must say whose it is")
    set_label(labels, nick, parse_flag(row.get("label"), "label"))
    return nick


def _draft(row: Row, nick: str, dates: DateParser) -> Draft:
    thread = row.get("thread")  # as exported; a team's own column of that name holds ids
    return Draft(
        dates(row.get("date")),
        parse_text(row.get("title"), "title"),
        parse_text(row["text"], "text"),
        parse_thread(thread, nick) if isinstance(thread, dict) else None,
    )
