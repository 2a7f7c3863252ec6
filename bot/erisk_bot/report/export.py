"""Every round's scores and decisions, as a table."""

import csv
from itertools import repeat
from pathlib import Path

import numpy as np

from erisk_bot.formats.text import inert
from erisk_bot.journal.reader import JournalReader
from erisk_bot.report.destinations import check_destination
from erisk_runs import InputError
from erisk_runs.support.files import written
from erisk_runs.support.libraries import PARQUET, require

COLUMNS = {"round": "int64", "run": "str", "nick": "str", "decision": "int8", "score": "float64"}


def export_answers(journal: JournalReader, path: Path) -> None:
    """A row for each round, run and user answered for."""
    write = {".csv": _as_csv, ".parquet": _as_parquet}.get(path.suffix.lower())
    if not write:
        raise InputError(f"{path}: the name must end in .csv or .parquet")
    check_destination(path)
    with written(path) as partial:
        write(journal, partial)


def _as_csv(journal: JournalReader, path: Path) -> None:
    names, nicks = list(map(inert, journal.entry["runs"])), list[str]()
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_STRINGS, lineterminator="\n")
        writer.writerow(COLUMNS)
        for number, answers in journal.answers():
            nicks += map(inert, answers.nicks[len(nicks) :])
            decisions, scores = answers.decisions.astype(int).tolist(), answers.scores.tolist()
            for name, *columns in zip(names, decisions, scores, strict=True):
                writer.writerows(zip(repeat(number), repeat(name), nicks, *columns, strict=False))


def _as_parquet(journal: JournalReader, path: Path) -> None:
    require(PARQUET)
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    schema = pa.schema(COLUMNS)
    names, nicks = pa.array(journal.entry["runs"]), pa.array([], pa.string())
    with ParquetWriter(str(path), schema) as writer:
        for number, answers in journal.answers():
            if len(nicks) != len(answers.nicks):
                nicks = pa.array(answers.nicks)
            runs, users = np.indices(answers.scores.shape).reshape(2, -1)
            columns = [np.full(len(runs), number), names.take(runs), nicks.take(users)]
            columns += [answers.decisions.ravel().astype(np.int8), answers.scores.ravel()]
            writer.write_batch(pa.record_batch(columns, schema=schema))
