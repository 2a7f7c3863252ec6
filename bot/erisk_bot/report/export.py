"""Every round's scores and decisions, as a table."""

from operator import add
from pathlib import Path

import numpy as np
import orjson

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
    """Each name is spelt once, as the csv module takes ten seconds for a campaign's rows."""
    names, nicks = [*map(_quoted, journal.entry["runs"])], list[bytes]()
    with path.open("wb") as file:
        file.write(b",".join(map(_quoted, COLUMNS)) + b"\n")
        for number, answers in journal.answers():
            if newcomers := answers.nicks[len(nicks) :]:
                nicks += map(_quoted, newcomers)
                heads = np.array([[n + b",%d," % d for n in nicks] for d in (0, 1)], object)
            for name, alerted, scores in zip(names, answers.decisions, answers.scores, strict=True):
                spelt = orjson.dumps(scores, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].split(b",")
                rows = map(add, np.where(alerted, heads[1], heads[0]), spelt, strict=True)
                start = b"%d,%b," % (number, name)
                file.write(start + (b"\n" + start).join(rows) + b"\n")


def _quoted(name: str) -> bytes:
    return b'"%b"' % inert(name).encode().replace(b'"', b'""')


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
