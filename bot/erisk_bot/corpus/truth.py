"""Truth files and lists of users, and whose word counts when several label a user."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice, pairwise
from pathlib import Path

from erisk_bot.corpus.corpus import Notes, Part
from erisk_bot.corpus.hints import Hints, Marks
from erisk_bot.corpus.tables import read_table_labels, table_in
from erisk_bot.formats.files import format_of, open_text, reading
from erisk_bot.formats.tables import MissingColumnError
from erisk_bot.formats.text import counted
from erisk_bot.formats.values import is_flag, is_missing, is_total
from erisk_runs.core.writing import Writing, tidy
from erisk_runs.support.errors import InputError, some

_LINES_ABOVE_HEADER = 20
_NICK_HEADING = re.compile(
    r"(nick|user|subject|author|participant|redditor|id|name)[ _-]?(id|name)?s?", re.IGNORECASE
)
_LABEL_HEADING = re.compile(r"(.*[ _-])?(labels?|class|truth|gold|target|risk)", re.IGNORECASE)


def read_truth_file(path: Path, hints: Hints) -> dict[str, int]:
    """A table with the columns nick and label, or a nick and a label on each line."""
    try:
        labels = read_table_labels(path, hints) if table_in(path) else _line_labels(path, hints)
    except MissingColumnError as lack:
        if hints.columns:  # they are the corpus's, which a table of labels need not share
            with suppress(MissingColumnError):
                return read_truth_file(path, hints.without_columns())
        if format_of(path) not in {".csv", ".tsv"}:
            raise
        try:
            labels = _line_labels(path, hints)
        except _NoPairError:
            raise lack from None
    if not labels:
        raise InputError(f"{path} holds no labels; expected lines like 'subject12 1'")
    return labels


def read_nicks(path: Path) -> list[str]:
    """A nick on each line. A truth file serves too."""
    nicks = []
    for line, (nick, *rest) in _entries(path):
        if not nick or (rest and not (is_flag(rest[0]) or is_missing(rest[0]))):
            raise InputError(f"{path}, line {line}: expected one nick, like 'subject12'")
        nicks.append(nick)
    if not nicks:
        raise InputError(f"{path} names no user; expected lines like 'subject12'")
    return nicks


def label(part: Part, hints: Hints) -> None:
    """Adds the labels in the part's own truth files, which must agree with those it has."""
    for path in part.truths:
        labels = read_truth_file(path, hints)
        if disputed := _disputed(part, labels):
            raise InputError(
                f"{path} disagrees with a folder name, a label column or another truth file about "
                f"{some(disputed)}; correct one, or name the right truth file with --truth"
            )
        part.labels |= labels
        part.labelled_by |= dict.fromkeys(labels, path)
    part.notes.add("files with no writings", (n for n, held in part.histories.items() if not held))


def label_from(
    truth: str, labels: dict[str, int], parts: Sequence[Part], same_users: bool, notes: Notes
) -> None:
    """Applies labels that were given apart, in place of those in the corpora.

    They may be those of other splits too, whose users must not count as missed.
    """
    present = {nick for part in parts for nick in (*part.histories, *part.labels)}
    notes.add(f"users of {truth} who are not in the corpus", sorted(labels.keys() - present))
    labels = {nick: label for nick, label in labels.items() if nick in present}
    people: dict[str, tuple[Writing, ...]] = {}
    bare = [part for part in parts if not (part.labels or part.truths or same_users)]
    for part in bare or parts:
        for nick, history in part.histories.items():
            if nick in labels and people.setdefault(nick, history) != history and not same_users:
                raise InputError(
                    f"{truth} labels {nick}, but more than one corpus has a user with that id; "
                    "give --same-users if that is one person, or put a truth file in each corpus"
                )
        notes.add(f"labels overruled by {truth}", _disputed(part, labels))
        part.truths = []
        part.labels |= labels


def absence_warning(
    truth: Mapping[str, int], met: Collection[str], who: str = "the campaign"
) -> str:
    """Blank, unless the truth has users whom a campaign did not meet."""
    if not (absent := sorted(truth.keys() - met)):
        return ""
    return (
        f"{who} never met {counted(len(absent), 'user')} of the truth ({some(absent)}); "
        "the positive among them count as missed"
    )


def _disputed(part: Part, labels: dict[str, int]) -> list[str]:
    return [nick for nick, label in labels.items() if part.labels.get(nick, label) != label]


class _NoPairError(InputError):
    """A line of a truth file is no nick and label."""


def _line_labels(path: Path, hints: Hints) -> dict[str, int]:
    marks: Marks = {}
    for line, fields in _entries(path):
        if len(fields) == 2 and fields[0] and (" " not in fields[0] or is_flag(fields[1])):
            marks.setdefault((fields[0], fields[1]), f"{path}, line {line}")
        elif marks or re.search(r"\d", "".join(fields)):  # a title may stand above
            raise _NoPairError(
                f"{path}, line {line}: expected a nick and a label, like 'subject12 1'"
            )
    # A header in words of its own stands out above labels that are all 1 or 0.
    if len(marks) > 1 and not hints.positive:
        (nick, word), *rest = marks
        worded = not (is_flag(word) or is_missing(word) or re.search(r"\d", nick + word))
        if worded and all(is_flag(other) for _, other in rest):
            del marks[nick, word]
    return hints.labels(marks)


def _entries(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each line's fields. Below a header, they are its nick and its label if it names one."""
    with reading(path), open_text(path) as stream:
        rows = ((n, fields) for n, line in enumerate(stream, 1) if any(fields := _fields(line)))
        top = list(islice(rows, _LINES_ABOVE_HEADER))
        above = _header_in(top)
        header = top[above][1] if above >= 0 else []
        places = _nick_and_label(header)
        for row, below in pairwise(chain(top[above + 1 :], rows, [None])):
            if row and (below or not is_total(row[1])):
                line, fields = row
                if places and len(fields) == len(header):
                    yield line, [fields[n] for n in places]
                else:
                    yield line, fields[:2] + list(filter(None, fields[2:]))


def _header_in(top: list[tuple[int, list[str]]]) -> int:
    """Its place among the first rows, or -1. Only known words make one: a nick may be any other."""
    found, previous = -1, 0
    for place, (line, fields) in enumerate(top):
        if any(map(is_flag, fields)):
            break
        if any(map(_NICK_HEADING.fullmatch, fields)):
            opens_table = place == 0 or (line > previous + 1 and fields[0].lower() == "nick")
            found = place if opens_table or any(map(_LABEL_HEADING.fullmatch, fields)) else found
        previous = line
    return found


def _nick_and_label(header: list[str]) -> list[int]:
    """Their columns, as far as the header leaves no doubt."""
    nicks = [n for n, name in enumerate(header) if _NICK_HEADING.fullmatch(name)]
    nicks = [n for n in nicks if header[n].lower() != "id"] or nicks  # which may count the rows
    others = [n for n, name in enumerate(header) if name and not _NICK_HEADING.fullmatch(name)]
    labels = [n for n in others if len(others) == 1 or _LABEL_HEADING.fullmatch(header[n])]
    return [*nicks, *labels] if len(nicks) == 1 and len(labels) <= 1 else []


def _fields(line: str) -> list[str]:
    line = re.sub(r"(^|\s)#.*|^```.*", "", line).strip()
    delimiter = next((mark for mark in "\t;," if mark in line), None)
    fields = re.split(r"\t+", line) if delimiter == "\t" else line.split(delimiter)
    return [tidy(field).strip("\"'") for field in fields]
