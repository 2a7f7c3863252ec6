"""Every round's scores and decisions, as a table."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from erisk_bot.formats.text import inert
from erisk_bot.journal.reader import JournalReader
from erisk_bot.report.destinations import check_destination
from erisk_runs import InputError
from erisk_runs.support.files import written

SCHEMA = pa.schema(
    {
        "round": pa.int64(),
        "run": pa.string(),
        "nick": pa.string(),
        "decision": pa.int8(),
        "score": pa.float64(),
    }
)
WRITERS = {".csv": csv.CSVWriter, ".parquet": parquet.ParquetWriter}


def export_answers(journal: JournalReader, path: Path) -> None:
    """A row for each round, run and user answered for."""
    suffix = path.suffix.lower()
    if suffix not in WRITERS:
        raise InputError(f"{path}: the name must end in {' or '.join(WRITERS)}")
    check_destination(path)
    spell = inert if suffix == ".csv" else str
    names, nicks = pa.array(map(spell, journal.entry["runs"])), pa.array([], pa.string())
    with written(path) as partial, WRITERS[suffix](str(partial), SCHEMA) as writer:
        for number, answers in journal.answers():
            if len(nicks) != len(answers.nicks):
                nicks = pa.array(map(spell, answers.nicks))
            runs, users = np.indices(answers.scores.shape).reshape(2, -1)
            columns = [np.full(len(runs), number), names.take(runs), nicks.take(users)]
            columns += [answers.decisions.ravel().astype(np.int8), answers.scores.ravel()]
            writer.write_batch(pa.record_batch(columns, schema=SCHEMA))
