"""A table with a writing in each row, or a list of them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from erisk_bot.corpus.corpus import Draft, Part, require_one_split
from erisk_bot.corpus.hints import Hints, Marks
from erisk_bot.corpus.histories import parse_thread
from erisk_bot.formats.dates import DateParser, date_parser
from erisk_bot.formats.tables import Row, advising, is_table, read_rows
from erisk_bot.formats.values import flattened, holds_lists, opens_list, parse_list, parse_text
from erisk_runs.support.errors import InputError, suggest

_TOKENS_FROM = 200  # so many listed posts, none with a space in it, are words
_NO_LIST = "the other texts are lists of posts, but this is none, or is cut short"


def table_in(path: Path) -> Path | None:
    """The table that a path names, whole or as `rows.csv/train` for one value of its `split`."""
    return next(filter(is_table, (path, *path.parents)), None)


def read_table(path: Path, hints: Hints, overruled: bool) -> list[Part]:
    """A part for each split. A label column that is `overruled` may hold anything."""
    table = table_in(path) or path

    def column(name: str) -> Iterator[object]:
        return (
            row.get(name) for _, row in read_rows(table, ["nick", "text"], [name], hints.columns)
        )

    dates, listed = date_parser(column("date")), cache(lambda: holds_lists(column("text")))
    marks: defaultdict[Path, Marks] = defaultdict(dict)
    users: defaultdict[Path, defaultdict[str, list[Draft]]] = defaultdict(lambda: defaultdict(list))
    first_plain = lead = 0  # the lead of lists over plain texts
    for line, split, row in _rows(
        path, ["nick", "text"], ["label", "title", "date", "thread"], hints
    ):
        try:
            drafts, text = users[split][_marked_nick(row, marks[split], table, line)], row["text"]
            is_list = opens_list(text)
            if (is_list or text == "[]") and not first_plain and listed():
                drafts += _listed_drafts(row, dates)
            else:
                drafts.append(draft := _draft(row, dates))
                if draft.text and not is_list and text != "[]":
                    first_plain, lead = first_plain or line, lead - 1
            lead += is_list
        except InputError as error:
            raise InputError(f"{table}, line {line}: {error}") from None
    if lead > 0 and first_plain:
        raise InputError(f"{table}, line {first_plain}: {_NO_LIST}")
    parts = [_part(split, users.pop(split), lead > 0) for split in list(users)]
    for part in parts:
        try:
            part.labels = hints.labels(marks[part.name])
        except InputError:
            if not overruled:
                raise
    return parts or [Part(path)]


def read_table_labels(path: Path, hints: Hints) -> dict[str, int]:
    table = table_in(path) or path
    marks: defaultdict[Path, Marks] = defaultdict(dict)
    for line, split, row in _rows(path, ["nick", "label"], [], hints):
        try:
            _marked_nick(row, marks[split], table, line)
        except InputError as error:
            raise InputError(f"{table}, line {line}: {error}") from None
    require_one_split(str(path), list(marks))
    return hints.labels(next(iter(marks.values()), {}))


def _part(split: Path, users: dict[str, list[Draft]], listed: bool) -> Part:
    part = Part(split)
    count = sum(map(len, users.values()))
    if (
        listed
        and count > _TOKENS_FROM
        and not any(" " in d.text for h in users.values() for d in h)
    ):
        raise InputError(f"{split}: the texts are lists of single words; join each into one text")
    blank = [nick for nick, drafts in users.items() for d in drafts if not (d.title or d.text)]
    if 4 * len(blank) > count:
        part.notes.add("rows with no title and no text, which may be in another column", blank)
    for nick in list(users):
        part.add(nick, users.pop(nick))
    return part


def _rows(
    path: Path, required: Sequence[str], optional: Sequence[str], hints: Hints
) -> Iterator[tuple[int, Path, Row]]:
    """The rows that a path names, each with its line and the path of its split."""
    table = table_in(path) or path
    wanted = path.relative_to(table).as_posix().lower() if path != table else None
    splits: dict[str, Path] = {}
    advice = "give the table's own name for it, as in --column nick=author"
    for line, row in advising(
        advice,
        read_rows(table, required, [*optional, "split"], hints.columns, seen=hints.seen_columns),
    ):
        name = (str(row["split"]).strip().lower() or "none") if "split" in row else ""
        split = splits.get(name) or splits.setdefault(name, table / name)
        if wanted in {None, name}:
            yield line, split, row
    if wanted and wanted not in splits:
        advice = suggest(wanted, splits) if any(splits) else "it has no column 'split'"
        raise InputError(f"{table} has no split '{wanted}'; {advice}")


def _marked_nick(row: Row, marks: Marks, table: Path, line: int) -> str:
    if not (nick := parse_text(row["nick"], "nick")):
        raise InputError("the nick is blank; every row must say whose it is")
    label = row.get("label")
    if (mark := (nick, "" if label is None else str(label).strip())) not in marks:
        marks[mark] = f"{table}, line {line}"
    return nick


def _draft(row: Row, dates: DateParser) -> Draft:
    thread = row.get("thread")  # as exported; a team's own column of that name holds ids
    return Draft(
        dates(row.get("date")),
        parse_text(row.get("title"), "title"),
        parse_text(row["text"], "text"),
        parse_thread(thread, parse_text(row["nick"], "nick")) if isinstance(thread, dict) else None,
    )


def _is_stamp(value: object) -> bool:
    return bool(re.fullmatch(r"\d{4}[\d :.TZ+/-]{4,}", str(value)))


def _listed_drafts(row: Row, dates: DateParser) -> list[Draft]:
    """Dates and titles may be lists too. A single one goes to the first post."""
    if (posts := parse_list(row["text"])) is None:
        raise InputError(_NO_LIST)
    if posts and all(isinstance(p, list) and p[1:] and any(map(_is_stamp, p)) for p in posts):
        raise InputError("the posts come paired with dates; list those in the column of dates")
    texts = flattened(posts)
    rows: list[Row] = [{"text": text} for text in texts]
    for name in ("date", "title"):
        values = parse_list(row.get(name), bare_words=name == "date")
        if values is not None and len(values := flattened(values)) != len(texts):
            raise InputError(f"{len(texts):,} posts, but {len(values):,} {name}s")
        for post, value in zip(rows, values or [row.get(name)], strict=False):
            post[name] = value
    return [_draft(post, dates) for post in rows]
