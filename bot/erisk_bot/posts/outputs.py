"""Labelled posts as a table or as an EXIST run file."""

import csv
import json
import math
import re
import tempfile
from array import array
from collections.abc import Iterable, Iterator, Sequence
from io import StringIO
from pathlib import Path

from erisk_bot.formats.text import inert
from erisk_bot.posts.answers import PREDICTED, Answer
from erisk_bot.posts.records import Record
from erisk_runs.stage import Ints
from erisk_runs.support.files import written

TABLES = {".csv": ",", ".tsv": "\t", ".jsonl": None}

Rows = Iterable[tuple[Record, Answer]]


def write_table(out: Path, columns: Sequence[str], rows: Rows, order: Ints | None) -> None:
    cells = ({**record.cells, **answer.cells} for record, answer in rows)
    if delimiter := TABLES[out.suffix.lower()]:
        header = _delimited(columns, delimiter)
        lines = (_delimited([_cell(row, name) for name in columns], delimiter) for row in cells)
    else:
        header, lines = b"", (_json_line(row) for row in cells)
    with written(out) as partial, partial.open("wb") as stream:
        stream.write(header)
        stream.writelines(lines if order is None else _reordered(lines, order, out.parent))


def write_run(out: Path, rows: Rows, test_case: str, *, soft: bool) -> None:
    """A post that has a row for each vote is written once."""
    seen: set[str] = set()
    with written(out) as partial, partial.open("wb") as stream:
        for record, answer in rows:
            if (name := record.name) not in seen:
                value = answer.probabilities if soft else answer.predicted
                stream.write(b"," if seen else b"[")
                stream.write(_json_line({"test_case": test_case, "id": name, "value": value}))
                seen.add(name)
        stream.write(b"]\n")


def _cell(row: dict[str, object], name: str) -> object:
    value = row.get(name)
    if name == PREDICTED and isinstance(value, list):
        return "|".join(value) or "[]"
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return value


def _delimited(cells: Sequence[object], delimiter: str) -> bytes:
    """All text is quoted, so that no other separator in it starts a cell."""
    line = StringIO()
    writer = csv.writer(line, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(inert(c) if isinstance(c, str) and not _is_number(c) else c for c in cells)
    return line.getvalue().encode(errors="replace")


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[+-]\d*[.,]?\d+([eE][+-]?\d+)?", cell))


def _json_line(row: dict[str, object]) -> bytes:
    row = {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in row.items()}
    return json.dumps(row, ensure_ascii=False, default=str).encode(errors="replace") + b"\n"


def _reordered(lines: Iterable[bytes], order: Ints, folder: Path) -> Iterator[bytes]:
    """By way of the disk, so that the text never has to fit in memory."""
    with tempfile.TemporaryFile(dir=folder) as spill:
        starts = array("q", [0])
        starts.extend(starts[-1] + spill.write(line) for line in lines)
        for row in order:
            spill.seek(starts[row])
            yield spill.read(starts[row + 1] - starts[row])
