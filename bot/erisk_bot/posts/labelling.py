"""Labelling a file of posts, of any size."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from erisk_bot.defaults import POSTS_MODEL
from erisk_bot.formats.files import reading
from erisk_bot.posts import exist
from erisk_bot.posts.answers import CERTAINTY, PREDICTED, PROBABILITY, Answer, check_panel, snapped
from erisk_bot.posts.checkpoint import predict_into
from erisk_bot.posts.model import load_model, sees_pictures
from erisk_bot.posts.outputs import TABLES, write_run, write_table
from erisk_bot.posts.records import read_records
from erisk_bot.posts.survey import Survey
from erisk_runs.digests import digest_of
from erisk_runs.errors import InputError, some
from erisk_runs.stage import Bools, Floats


def label(
    posts: str | Path,
    out: str | Path,
    model: str | Path = POSTS_MODEL,
    *,
    uncertain_first: bool = False,
    snap: int | None = None,
    soft: bool = False,
    test_case: str = "EXIST2024",
    **named: Any,
) -> dict[str, Any]:
    """Write the table or EXIST run file `out`, whole or not at all, and count the labels given.

    A run file holds labels, or probabilities if `soft` or snapped. `named` are the columns
    `text`, `image` and `id`, where they differ from those in training.
    """
    path, out, source = Path(posts), Path(out), Path(model)
    is_run = exist.is_json(out)
    _check_output(path, out)
    check_panel(snap)
    loaded = load_model(source)
    classifier, rule, columns = loaded.classifier, loaded.rule, loaded.columns
    columns = (columns if is_run else columns.model_copy(update={"id": []})).but(named)
    records = partial(read_records, path, columns, pictures=sees_pictures(classifier))
    survey = Survey(records(), needs_ids=is_run)
    added = [PREDICTED, CERTAINTY, *(PROBABILITY + name for name in classifier.labels)]
    clashes = [name for name in survey.columns if name.strip().lower() in map(str.lower, added)]
    if clashes and not is_run:
        raise InputError(f"{path} has the column {some(clashes)} already; rename or remove it")

    checkpoint = out.with_name(f"{out.name}.unfinished")
    job = survey.digest + digest_of(sorted(filter(Path.is_file, [source, *source.rglob("*")])))
    with _alone(out):
        waiting = (record.post for record in survey.unchanged(records()))
        found = predict_into(checkpoint, job, classifier, waiting, survey.count)
        given, certainty = rule.decide(found), rule.certainty(found)
        found = snapped(found, classifier.labels, rule.several, snap)
        answers = _answers(classifier.labels, rule.several, given, certainty, found)
        rows = zip(survey.unchanged(records()), answers, strict=True)
        if is_run:
            write_run(out, rows, test_case, soft=soft or snap is not None)
        else:
            order = np.argsort(certainty, kind="stable") if uncertain_first else None
            write_table(out, [*survey.columns, *added], rows, order)
        checkpoint.unlink()
    totals = zip(classifier.labels, given.sum(axis=0).tolist(), strict=True)
    counts = [{"label": name, "given": total} for name, total in totals]
    return {"written": str(out), "posts": survey.count, "labels": counts}


def _check_output(path: Path, out: Path) -> None:
    if out.suffix.lower() not in TABLES and not exist.is_json(out):
        raise InputError(f"{out}: the name should end in {', '.join(TABLES)}, or .json for EXIST")
    if out.is_dir() or not out.parent.is_dir():
        raise InputError(f"{out}: name a file in a folder that exists")
    if out.exists() and path.exists() and out.samefile(path):
        raise InputError(f"{out} is the file to be labelled; choose another name")


@contextmanager
def _alone(out: Path) -> Iterator[None]:
    lock = out.with_name(f".{out.name}.lock")
    with reading(out):
        try:
            with FileLock(lock, blocking=False):
                yield
        except Timeout:
            raise InputError(f"another process is writing {out}") from None
        lock.unlink(missing_ok=True)


def _answers(
    labels: Sequence[str], several: bool, given: Bools, certainty: Floats, found: Floats
) -> Iterator[Answer]:
    for holds, sure, row in zip(given, certainty, found, strict=True):
        names = list(compress(labels, holds))
        probabilities = dict(zip(labels, row.tolist(), strict=True))
        yield Answer(names if several else names[0], float(sure), probabilities)
