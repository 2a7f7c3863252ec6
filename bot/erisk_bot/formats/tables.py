"""Rows of CSV, TSV, JSON Lines and Parquet files, under the column names that the caller uses."""

import csv
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from io import TextIOWrapper
from itertools import islice
from pathlib import Path

from erisk_bot.formats.files import open_binary, reading
from erisk_runs.errors import InputError, some

Row = dict[str, object]

_DELIMITERS = ",\t;|"
_LINES_ABOVE_HEADER = 20


class MissingColumnError(InputError):
    """The table lacks a column that the caller needs."""


@dataclass(frozen=True)
class _Wanted:
    names: dict[str, str]  # ours -> the table's
    needed: list[str]  # the table's
    others: bool

    def missing(self, header: Iterable[str]) -> list[str]:
        present = set(map(_plain, header))
        return [name for name in self.needed if _plain(name) not in present]

    def positions(self, header: Sequence[str], place: object) -> dict[str, int]:
        found = {}
        for ours, theirs in self.names.items():
            exact = [n for n, name in enumerate(header) if name == theirs]
            matches = exact or [
                n for n, name in enumerate(header) if _plain(name) == _plain(theirs)
            ]
            if len(matches) > 1:
                raise InputError(f"{place}: more than one column is named '{theirs}'")
            if matches:
                found[ours] = matches[0]
        if not self.others:
            return found
        renamed = {n: ours for ours, n in found.items()}
        named = [(renamed.get(n, name), n) for n, name in enumerate(header) if name.strip()]
        counts = Counter(name for name, _ in named)
        if twice := [name for name in counts if counts[name] > 1]:
            raise InputError(f"{place}: more than one column is named '{twice[0]}'")
        return dict(named)

    def require(self, header: Sequence[str], place: object) -> None:
        if missing := self.missing(header):
            names = [name for name in header if 0 < len(name) <= 30]  # longer ones are writings
            raise MissingColumnError(
                f"{place}: no column named {' or '.join(map(repr, missing))} "
                f"(found: {some(names, 12) or 'none'}); rename the columns, or say which to use"
            )


def is_table(path: Path) -> bool:
    return path.suffix.lower() in _READERS and not path.is_dir()


def read_rows(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    others: bool = False,
) -> Iterator[tuple[int, Row]]:
    """Each row with the line that it starts on (in Parquet, its number from 1).

    A row has the `required` keys, and those of the `optional` ones that the table has. `columns`
    gives the table's own name for any of them. Values are as stored, so all text in a CSV file.
    With `others`, a row has every other named column too, all in the table's order.
    """
    columns = columns or {}
    names = {name: columns.get(name, name) for name in (*required, *optional)}
    needed = [theirs for ours, theirs in names.items() if ours in required or ours != theirs]
    if not is_table(path):
        raise InputError(f"{path}: a table's name should end in one of {', '.join(_READERS)}")
    with reading(path):
        yield from _READERS[path.suffix.lower()](path, _Wanted(names, needed, others))


def _delimited(path: Path, wanted: _Wanted) -> Iterator[tuple[int, Row]]:
    csv.field_size_limit(2**31 - 1)
    with TextIOWrapper(open_binary(path), encoding="utf-8-sig", newline="") as stream:
        above, delimiter, header = _header(list(islice(stream, _LINES_ABOVE_HEADER)), wanted)
        wanted.require(header, path)
        positions = wanted.positions(header, path)
        width = max(n for n, name in enumerate(header, 1) if name.strip())
        stream.seek(0)
        lines = islice(stream, above + 1, None)
        reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
        line = above + 2
        try:
            for cells in reader:
                if any(map(str.strip, cells)) and cells != header:
                    if len(cells) < width or any(map(str.strip, cells[len(header) :])):
                        raise csv.Error(f"{len(cells)} values under {width} columns")
                    yield line, {name: cells[n] for name, n in positions.items()}
                line = above + 2 + reader.line_num
        except csv.Error as error:
            raise InputError(
                f"{path}, line {line}: {error}; text that holds {delimiter!r}, a quote or a line "
                'break must be in "quotes", with its own quotes doubled'
            ) from None


def _header(lines: list[str], wanted: _Wanted) -> tuple[int, str, list[str]]:
    """The line and delimiter that give the most of the needed columns, and the names there."""
    readings = [
        (number, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
        for number, line in enumerate(lines)
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True)
        if line.strip()
    ]
    return min(readings, key=lambda r: len(wanted.missing(r[2])), default=(0, ",", []))


def _json_lines(path: Path, wanted: _Wanted) -> Iterator[tuple[int, Row]]:
    decoder = json.JSONDecoder(strict=False)
    shapes: dict[tuple[str, ...], dict[str, int]] = {}
    with TextIOWrapper(open_binary(path), encoding="utf-8-sig") as stream:
        for line, text in enumerate(stream, 1):
            if not text.strip():
                continue
            if text.lstrip().startswith("["):
                raise InputError(f"{path}, line {line}: expected one object a line, not a list")
            try:
                record = decoder.decode(text)
            except ValueError as error:
                cause = getattr(error, "msg", "a number is too long")
                raise InputError(f"{path}, line {line}: not valid JSON ({cause})") from None
            if not isinstance(record, dict):
                raise InputError(f"{path}, line {line}: expected one JSON object on each line")
            keys, values = tuple(record), list(record.values())
            if keys not in shapes:
                wanted.require(keys, f"{path}, line {line}")
                shapes[keys] = wanted.positions(keys, f"{path}, line {line}")
            yield line, {name: values[n] for name, n in shapes[keys].items()}


def _parquet(path: Path, wanted: _Wanted) -> Iterator[tuple[int, Row]]:
    import pyarrow
    import pyarrow.parquet

    try:
        with open_binary(path) as stream:
            table = pyarrow.parquet.ParquetFile(stream)
            header = table.schema_arrow.names
            wanted.require(header, path)
            names = {ours: header[n] for ours, n in wanted.positions(header, path).items()}
            batches = table.iter_batches(columns=list(set(names.values())))
            for number, row in enumerate((r for batch in batches for r in batch.to_pylist()), 1):
                yield number, {ours: row[theirs] for ours, theirs in names.items()}
    except (pyarrow.ArrowException, ValueError) as error:
        raise InputError(f"{path}: cannot be read as Parquet ({error})") from None


def _plain(name: str) -> str:
    return name.strip().lower()


_READERS = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".parquet": _parquet,
}
