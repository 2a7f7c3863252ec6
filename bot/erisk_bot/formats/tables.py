"""Rows of CSV, TSV, JSON Lines and Parquet files, under the column names that the caller uses."""

import csv
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from pathlib import Path

from erisk_bot.formats.files import format_of, open_binary, open_text, reading
from erisk_bot.formats.values import is_missing, is_total
from erisk_runs.support.errors import InputError, some
from erisk_runs.support.libraries import PARQUET, require

type Row = dict[str, object]
type Rows = Iterator[tuple[int, Row]]

_LINES_ABOVE_HEADER = 20
_QUOTED_BEYOND_DOUBT = 100  # texts of several lines


class MissingColumnError(InputError):
    """The table lacks a column that the caller needs."""


@dataclass(frozen=True)
class _Wanted:
    names: dict[str, Sequence[str]]  # ours -> the table's
    required: Sequence[str]
    others: bool
    seen: set[str]

    def missing(self, header: Iterable[str], among: Iterable[str]) -> list[str]:
        present = set(map(plain_name, header))
        return [ours for ours in among if present.isdisjoint(map(plain_name, self.names[ours]))]

    def require(self, header: Sequence[str], place: object) -> None:
        if missing := self.missing(header, self.required):
            raise no_column(place, [name for ours in missing for name in self.names[ours]], header)

    def positions(self, header: Sequence[str], place: object) -> dict[str, list[int]]:
        def named(theirs: str) -> list[int]:
            exact = [n for n, name in enumerate(header) if name == theirs]
            alike = [n for n, name in enumerate(header) if plain_name(name) == plain_name(theirs)]
            if len(exact or alike) > 1:
                raise InputError(f"{place}: more than one column is named '{theirs}'")
            return exact or alike

        self.seen.update(header)
        found = {ours: [*chain(*map(named, theirs))] for ours, theirs in self.names.items()}
        if not self.others:
            return {ours: places for ours, places in found.items() if places}
        renamed = {places[0]: ours for ours, places in found.items() if places}
        kept = [(renamed.get(n, name), n) for n, name in enumerate(header) if name.strip()]
        if twice := [
            name for name, count in Counter(name for name, _ in kept).items() if count > 1
        ]:
            raise InputError(f"{place}: more than one column is named '{twice[0]}'")
        return {name: found.get(name) or [n] for name, n in kept}


def is_table(path: Path) -> bool:
    return format_of(path) in _READERS and not path.is_dir()


def read_rows(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    columns: Mapping[str, Sequence[str]] = {},
    others: bool = False,
    seen: set[str] | None = None,
) -> Rows:
    """Each row with the line that it starts on (in Parquet, its number from 1).

    A row has the `required` keys, and those of the `optional` ones that the table has. `columns`
    gives the table's own names for any of them, of which the first with a value counts. Values
    are as stored, so all text in a CSV file. With `others`, a row has every other named column
    too, all in the table's order. The table's column names are added to `seen`.
    """
    if not is_table(path):
        raise InputError(f"{path}: a table's name should end in one of {', '.join(_READERS)}")
    names = {name: columns.get(name, [name]) for name in (*required, *optional)}
    wanted = _Wanted(names, required, others, set() if seen is None else seen)
    with reading(path):
        yield from _READERS[format_of(path)](path, wanted)


def no_column(place: object, wanted: Iterable[str], header: Iterable[str]) -> MissingColumnError:
    names = [name for name in header if 0 < len(name) <= 30]  # longer ones are writings
    return MissingColumnError(
        f"{place}: no column named {' or '.join(map(repr, wanted))} "
        f"(found: {some(names, 12) or 'none'})"
    )


def advising(advice: str, rows: Rows) -> Rows:
    """The same rows, with what to do if a column is missing."""
    try:
        yield from rows
    except MissingColumnError as error:
        raise MissingColumnError(f"{error}; {advice}") from None


def plain_name(column: str) -> str:
    return column.strip().lower()


def _row(cells: Sequence[object], positions: Mapping[str, Sequence[int]]) -> Row:
    return {
        name: cells[places[0]] if len(places) == 1 else _first_value([cells[n] for n in places])
        for name, places in positions.items()
    }


def _first_value(cells: Sequence[object]) -> object:
    """R's `NA` and its like count only if no other cell says anything."""
    filled = [cell for cell in cells if cell is not None and cell == cell and str(cell).strip()]
    return min(filled or cells, key=lambda cell: is_missing(str(cell).strip()) or str(cell) == "[]")


def _delimited(path: Path, wanted: _Wanted) -> Rows:
    csv.field_size_limit(2**31 - 1)
    with open_text(path) as stream:
        top = list(islice(stream, _LINES_ABOVE_HEADER))
        above, delimiter, header = _header(top, format_of(path), wanted)
        wanted.require(header, path)
        positions = wanted.positions(header, path)

        def body() -> Iterator[str]:
            stream.seek(0)
            return islice(stream, above + 1, None)

        quoted = delimiter == "," or not _has_stray_quotes(body(), delimiter, len(header))
        records = _records(path, body(), above + 2, delimiter, header, quoted)
        for record, below in pairwise(chain(records, [None])):
            if record and (below or not is_total(record[1])):
                yield record[0], _row(record[1], positions)


def _records(
    path: Path, lines: Iterator[str], first: int, delimiter: str, header: list[str], quoted: bool
) -> Iterator[tuple[int, list[str]]]:
    width = max((n for n, name in enumerate(header, 1) if name.strip()), default=0)
    reader = csv.reader(
        lines,
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        strict=True,
        skipinitialspace=True,
    )
    line = first
    try:
        for cells in reader:
            if any(map(str.strip, cells)) and cells != header:
                if len(cells) < width or any(map(str.strip, cells[len(header) :])):
                    raise csv.Error(f"{len(cells)} values under {width} columns")
                yield line, cells
            line = first + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: {error}; text that holds {delimiter!r}, a quote or a line "
            'break must be in "quotes", with its own quotes doubled'
        ) from None


def _header(lines: list[str], ending: str, wanted: _Wanted) -> tuple[int, str, list[str]]:
    """The line and delimiter that give the most of the wanted columns, and the names there."""

    def lacks(reading: tuple[int, str, list[str]]) -> list[int]:
        return [len(wanted.missing(reading[2], among)) for among in (wanted.required, wanted.names)]

    delimiters = "\t,;|" if ending == ".tsv" else ",\t;|"
    readings = [
        (number, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
        for number, line in enumerate(lines)
        for delimiter in sorted(delimiters, key=line.count, reverse=True)
        if line.strip()
    ]
    return min(readings, key=lacks, default=(0, ",", []))


def _has_stray_quotes(lines: Iterable[str], delimiter: str, width: int) -> bool:
    """Whether quotes are just text, as in a TSV that was joined by hand.

    Then heeding them fails, or runs whole rows together more often than the lines of one text.
    """
    whole: list[bool] = []  # of the lines of the current record

    def watched(line: str) -> str:
        whole.append(line.count(delimiter) == width - 1)
        return line

    stray = sound = 0
    try:
        for _ in csv.reader(
            map(watched, lines), delimiter=delimiter, strict=True, skipinitialspace=True
        ):
            if len(whole) > 1:
                swallows = width > 1 and whole[0] and whole[-1]
                stray, sound = stray + swallows, sound + (not swallows)
            if sound - stray > _QUOTED_BEYOND_DOUBT:
                break
            whole.clear()
    except csv.Error:
        stray += 1
    return stray > sound


def _json_lines(path: Path, wanted: _Wanted) -> Rows:
    """A required key that some rows lack is null in them."""
    keys: dict[str, None] = {}
    for _, record in _objects(path):
        keys |= dict.fromkeys(record)
        if not wanted.missing(keys, wanted.required):
            break
    wanted.require(list(keys), path)
    shapes: dict[tuple[str, ...], dict[str, list[int]]] = {}
    for line, record in _objects(path):
        if (shape := tuple(record)) not in shapes:
            shapes[shape] = wanted.positions(shape, f"{path}, line {line}")
        row = _row(list(record.values()), shapes[shape])
        for name in wanted.required:
            row.setdefault(name)
        yield line, row


def _objects(path: Path) -> Rows:
    decoder = json.JSONDecoder(strict=False)
    with open_text(path) as stream:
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
            yield line, record


def _parquet(path: Path, wanted: _Wanted) -> Rows:
    require(PARQUET)
    import pyarrow
    import pyarrow.parquet

    try:
        with open_binary(path) as stream:
            table = pyarrow.parquet.ParquetFile(stream)
            header = table.schema_arrow.names
            wanted.require(header, path)
            positions = wanted.positions(header, path)
            batches = table.iter_batches(
                columns=list({header[n] for n in chain(*positions.values())})
            )
            for number, row in enumerate((r for batch in batches for r in batch.to_pylist()), 1):
                yield number, _row(list(map(row.get, header)), positions)
    except (pyarrow.ArrowException, ValueError) as error:
        raise InputError(f"{path}: cannot be read as Parquet ({error})") from None


_READERS = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".parquet": _parquet,
}
