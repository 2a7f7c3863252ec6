"""A table with one writing a row."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from erisk_bot.corpus.corpus import require_one_split
from erisk_bot.corpus.part import Draft, Part, set_label
from erisk_bot.corpus.threads import parse_thread
from erisk_bot.formats.dates import DateParser, date_parser
from erisk_bot.formats.tables import Row, is_table, read_rows
from erisk_bot.formats.values import mark_last, parse_flag, parse_text, sums_up
from erisk_runs.errors import InputError, suggest

COLUMNS = ("nick", "text", "label", "title", "date", "split")


def table_in(path: Path) -> Path | None:
    """The table that a path names, whole or as `rows.csv/train` for one value of its `split`."""
    return next(filter(is_table, (path, *path.parents)), None)


def read_table(path: Path, columns: Mapping[str, str] | None) -> list[Part]:
    """A part for each split."""
    table = table_in(path) or path
    dates = date_parser(
        row.get("date") for _, row in read_rows(table, ["nick", "text"], ["date"], columns)
    )
    parts: dict[Path, Part] = {}
    users: defaultdict[tuple[Path, str], list[Draft]] = defaultdict(list)
    for line, split, row in _rows(
        path, ["nick", "text"], ["label", "title", "date", "thread"], columns
    ):
        part = parts.get(split) or parts.setdefault(split, Part(split))
        try:
            nick = _labelled_nick(row, part.labels)
            users[split, nick].append(_draft(row, nick, dates))
        except InputError as error:
            raise InputError(f"{table}, line {line}: {error}") from None
    for split, nick in list(users):
        parts[split].add(nick, users.pop((split, nick)))
    return list(parts.values()) or [Part(path)]


def read_table_labels(path: Path, columns: Mapping[str, str] | None) -> dict[str, int]:
    splits: defaultdict[Path, dict[str, int]] = defaultdict(dict)
    for (line, split, row), last in mark_last(_rows(path, ["nick", "label"], [], columns)):
        try:
            if not (last and sums_up(row["nick"], row["label"], splits[split])):
                _labelled_nick(row, splits[split])
        except InputError as error:
            raise InputError(f"{table_in(path)}, line {line}: {error}") from None
    require_one_split(str(path), list(splits))
    return next(iter(splits.values()), {})


def _rows(
    path: Path, required: Sequence[str], optional: Sequence[str], columns: Mapping[str, str] | None
) -> Iterator[tuple[int, Path, Row]]:
    """The rows that a path names, each with its line and the path of its split."""
    table = table_in(path) or path
    wanted = path.relative_to(table).as_posix().lower() if path != table else None
    splits: dict[str, Path] = {}
    for line, row in read_rows(table, required, [*optional, "split"], columns):
        name = (str(row["split"]).strip().lower() or "none") if "split" in row else ""
        split = splits.get(name) or splits.setdefault(name, table / name)
        if wanted in {None, name}:
            yield line, split, row
    if wanted and wanted not in splits:
        advice = suggest(wanted, splits) if any(splits) else "it has no column 'split'"
        raise InputError(f"{table} has no split '{wanted}'; {advice}")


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
