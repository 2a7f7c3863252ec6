"""Answers read back from a table that `label` wrote, or from an EXIST run file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from erisk_bot.formats.values import parse_number, parse_text, quote
from erisk_bot.posts import exist
from erisk_bot.posts.answers import PREDICTED, PROBABILITY
from erisk_bot.posts.ballots import Labels, labels_in
from erisk_bot.posts.columns import Columns
from erisk_bot.posts.records import Record, read_records
from erisk_runs.errors import InputError, at
from erisk_runs.stage import Bools, Floats


class Prediction(NamedTuple):
    place: str
    given: list[str] | None
    shares: Mapping[str, object]


def read_predictions(path: Path, posts: Sequence[Record], columns: Columns) -> list[Prediction]:
    """One for each post, found by its id in a run file and by its id and text in a table."""
    if exist.is_json(path):
        run = _run(path)
        found = [run.get(post.name) for post in posts]
    else:
        table = {r.key: _row(r) for r in read_records(path, columns, needed=[PREDICTED])}
        found = [table.get(post.key) for post in posts]
    if missing := [post.place for post, p in zip(posts, found, strict=True) if p is None]:
        raise InputError(f"{path} lacks {len(missing):,} of the posts, first that of {missing[0]}")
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


def _run(path: Path) -> dict[str, Prediction]:
    if not isinstance(entries := exist.read_json(path), list):
        raise InputError(f"{path}: a run file is a list of objects with an 'id' and a 'value'")
    run = {}
    for number, entry in enumerate(entries, 1):
        with at(place := f"{path}, entry {number}"):
            if not isinstance(entry, dict) or not entry.keys() >= {"id", "value"}:
                raise InputError("expected an object with an 'id' and a 'value'")
            if (name := parse_text(entry["id"], "id")) in run:
                raise InputError(f"the id {quote(name)} comes twice")
            soft = isinstance(value := entry["value"], dict)
            run[name] = Prediction(place, None if soft else labels_in(value), value if soft else {})
    return run


def _row(record: Record) -> Prediction:
    """The probabilities are the columns p_LABEL that follow the predicted label."""
    names = list(record.cells)
    after = (name for name in names[names.index(PREDICTED) :] if name.startswith(PROBABILITY))
    shares = {name.removeprefix(PROBABILITY): record.cells[name] for name in after}
    with at(record.place):
        return Prediction(record.place, labels_in(record.cells[PREDICTED]), shares)


def _probability(value: object) -> float:
    if not 0 <= (number := parse_number(value)) <= 1:
        raise InputError(f"{quote(value)} is no probability")
    return number
