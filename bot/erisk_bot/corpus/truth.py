"""Truth files: a nick and a label on each line."""

import re
from collections.abc import Iterator
from io import BytesIO, TextIOWrapper
from pathlib import Path

from erisk_bot.corpus.part import set_label
from erisk_bot.formats.files import File, reading
from erisk_bot.formats.values import TOTAL, mark_last, parse_flag, sums_up
from erisk_runs.errors import InputError

_HEADER = re.compile(r"\D+")  # such as "nick label": nicks or labels would have digits


def parse_truth(file: File) -> dict[str, int]:
    labels: dict[str, int] = {}
    rows = ((n, line, found) for n, line in enumerate(_lines(file), 1) if (found := _fields(line)))
    for (number, line, fields), last in mark_last(rows):
        try:
            if len(fields) != 2:
                raise InputError("expected a nick and a label, like 'subject12 1'")
            if not (last and sums_up(fields[0], fields[1], labels)):
                set_label(labels, fields[0], parse_flag(fields[1], "label"))
        except InputError as error:
            if labels or not _HEADER.fullmatch(line):
                raise InputError(f"{file.place}, line {number}: {error}") from None
    if not labels:
        raise InputError(f"{file.place} holds no labels; expected lines like 'subject12 1'")
    return labels


def read_nicks(path: Path) -> list[str]:
    """The first field of each line, so that a truth file serves as a list of users."""
    with reading(path):
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    nicks = [fields[0] for line in lines if (fields := _fields(line))]
    if len(nicks) > 1 and TOTAL.fullmatch(nicks[-1]):
        del nicks[-1]
    if nicks and _HEADER.fullmatch(nicks[0]) and not any(map(_HEADER.fullmatch, nicks[1:])):
        del nicks[0]
    if not nicks:
        raise InputError(f"{path} names no user; expected lines like 'subject12'")
    return nicks


def _lines(file: File) -> Iterator[str]:
    """One by one, so that a huge table which is no truth file is soon told."""
    with reading(file.place):
        yield from TextIOWrapper(BytesIO(file.read()), encoding="utf-8-sig")


def _fields(line: str) -> list[str]:
    line = re.sub(r"(^|\s)#.*", "", line).strip()
    fields = re.split(r"[\t,;]", line) if re.search(r"[\t,;]", line) else line.split()
    return [bare for field in fields if (bare := field.strip().strip("\"'"))]
