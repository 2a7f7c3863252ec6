"""What a model says of each post, written as a table or an EXIST run file and read back."""

import csv
import json
import math
import re
import tempfile
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from io import StringIO
from pathlib import Path
from typing import NamedTuple

import numpy as np

from erisk_bot.formats.files import read_json
from erisk_bot.formats.tables import no_column, plain_name, read_rows
from erisk_bot.formats.text import inert
from erisk_bot.formats.values import parse_number, parse_text, quote
from erisk_bot.posts import exist
from erisk_bot.posts.reading import Columns, PostRow, ids_in, key_of, whole
from erisk_bot.posts.votes import Labels, folded, labels_in
from erisk_runs.classifiers.votes import snap, snap_several
from erisk_runs.support.arrays import Bools, Floats, Ints
from erisk_runs.support.errors import InputError, at, some
from erisk_runs.support.files import written

MOST_ANNOTATORS = 100

# The columns that `label` adds.
PREDICTED, CERTAINTY, PROBABILITY = "predicted", "certainty", "p_"
TABLES = {".csv": ",", ".tsv": "\t", ".jsonl": None}

_ANSWER_NAME = re.compile(r".*pred.*|(hard_)?labels?|value")

type Rows = Iterable[tuple[PostRow, Answer]]


class Answer(NamedTuple):
    predicted: str | list[str]
    certainty: float
    probabilities: dict[str, float]

    @property
    def cells(self) -> dict[str, object]:
        shares = {PROBABILITY + name: share for name, share in self.probabilities.items()}
        return {PREDICTED: self.predicted, CERTAINTY: self.certainty, **shares}


def check_panel(annotators: int | None) -> None:
    if annotators is not None and not 1 <= annotators <= MOST_ANNOTATORS:
        raise InputError(f"--snap takes the number of annotators, from 1 to {MOST_ANNOTATORS}")


def snapped(found: Floats, labels: Sequence[str], several: bool, annotators: int | None) -> Floats:
    """Where several labels may hold, one named `no` or `none` excludes the others."""
    if annotators is None:
        return found
    none = next((n for n, name in enumerate(labels) if folded(name) in {"no", "none"}), None)
    return snap_several(found, annotators, none) if several else snap(found, annotators)


def write_table(out: Path, columns: Sequence[str], rows: Rows, order: Ints | None) -> None:
    cells = ({**post.cells, **answer.cells} for post, answer in rows)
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
        for post, answer in rows:
            if (name := post.name) not in seen:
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


class Prediction(NamedTuple):
    place: str
    given: list[str] | None
    shares: Mapping[str, object]


def read_predictions(path: Path, posts: Sequence[PostRow], columns: Columns) -> list[Prediction]:
    """One for each post, found by its id, and by its text too where a table has that."""
    answers, by_text = (_run(path), False) if exist.is_json(path) else _table(path, columns)
    if not by_text:
        texts: dict[str, tuple[str, ...]] = {}
        for post in posts:
            if not post.name or texts.setdefault(post.name, post.key) != post.key:
                raise InputError(
                    f"{post.place}: {path} goes by ids, and this post has none of its own"
                )
    found = [answers.get(post.key if by_text else key_of(post.name)) for post in posts]
    if missing := [post.place for post, p in zip(posts, found, strict=True) if p is None]:
        raise InputError(f"{path} lacks {len(missing):,} of the posts, first that of {missing[0]}")
    if not any(p and (p.given is not None or p.shares) for p in found):
        raise InputError(f"{path}: every answer is blank")
    return list(filter(None, found))


def given_in(predictions: Sequence[Prediction], labels: Labels) -> Bools | None:
    if all(prediction.given is None for prediction in predictions):
        return None
    given = np.zeros((len(predictions), len(labels.names)), bool)
    for row, (place, names, _) in zip(given, predictions, strict=True):
        with at(place):
            if names is None:
                raise InputError("this post has no label, though others have")
            row[[labels.column(name) for name in names]] = True
    return given


def probabilities_in(predictions: Sequence[Prediction], labels: Labels) -> Floats | None:
    if not any(prediction.shares for prediction in predictions):
        return None
    found = np.zeros((len(predictions), len(labels.names)))
    for row, (place, _, shares) in zip(found, predictions, strict=True):
        with at(place):
            if not shares:
                raise InputError("this post has no probabilities, though others have")
            for name, share in shares.items():
                row[labels.column(name)] = _probability(share)
    return found


def _run(path: Path) -> dict[tuple[str, ...], Prediction]:
    """A list of entries or, in 2023, an object of hard and soft labels by id."""
    document, run = read_json(path), {}
    if not isinstance(document, list | dict) or not document:
        raise InputError(f"{path}: a run file is a list of objects with an 'id' and a 'value'")
    by_id = isinstance(document, dict)
    for key, entry in document.items() if isinstance(document, dict) else enumerate(document, 1):
        with at(place := f"{path}, entry {key}"):
            match entry:
                case {"id": name, "value": value}:
                    hard, soft = (None, value) if isinstance(value, dict) else (value, {})
                case {"hard_label": _} | {"soft_label": _} if by_id:
                    name, hard, soft = key, entry.get("hard_label"), entry.get("soft_label") or {}
                case _:
                    keys = "a 'hard_label' or a 'soft_label'" if by_id else "an 'id' and a 'value'"
                    raise InputError(f"expected an object with {keys}")
            if not isinstance(soft, dict):
                raise InputError("the 'soft_label' should give each label's probability")
            if (found := key_of(whole(parse_text(name, "id")))) in run:
                raise InputError(f"the id {quote(name)} comes twice")
            run[found] = Prediction(place, labels_in(hard), soft)
    return run


def _table(path: Path, columns: Columns) -> tuple[dict[tuple[str, ...], Prediction], bool]:
    """The answers by their posts' keys, and whether those hold the text."""
    known = [columns.text, *columns.id, "id", exist.ID, PREDICTED, "label"]
    rows = list(read_rows(path, [], known, others=True))
    names = list(dict.fromkeys(name for _, row in rows for name in row))
    answer, by_text = _answer_column(path, names, columns), columns.text in names
    id_names = columns.id if set(columns.id) <= set(names) else []
    if not (by_text or id_names or {"id", exist.ID} & set(names)):
        raise no_column(path, [*(columns.id or ["id"]), columns.text], names)
    # The probabilities are the columns p_LABEL that follow the answer.
    shared = [name for name in names[names.index(answer) :] if name.startswith(PROBABILITY)]
    table: dict[tuple[str, ...], Prediction] = {}
    for line, row in rows:
        with at(place := f"{path}, line {line}"):
            ids, text = ids_in(row, id_names), parse_text(row.get(columns.text), "text")
            shares = {name.removeprefix(PROBABILITY): row.get(name) for name in shared}
            prediction = Prediction(place, labels_in(row.get(answer)), shares)
            first = table.setdefault(
                key_of(*ids, text) if by_text else key_of("|".join(ids)), prediction
            )
            if first.given != prediction.given and not by_text:
                raise InputError(f"this post has another answer at {first.place}")
    return table, by_text


def _answer_column(path: Path, names: list[str], columns: Columns) -> str:
    if PREDICTED in names:
        return PREDICTED
    labels = set(map(plain_name, columns.label))
    found = [n for n in names if _ANSWER_NAME.fullmatch(plain_name(n)) or plain_name(n) in labels]
    if not found:
        raise no_column(path, [PREDICTED, "label"], names)
    if len(found) > 1:  # one may be the truth, which would score perfectly
        raise InputError(
            f"{path}: the answers could be {some(found)}; name their column '{PREDICTED}'"
        )
    return found[0]


def _probability(value: object) -> float:
    if not 0 <= (number := parse_number(value)) <= 1:
        raise InputError(f"{quote(value)} is no probability")
    return number
