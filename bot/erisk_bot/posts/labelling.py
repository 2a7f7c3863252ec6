"""Labelling a file of posts of any size, so that it can carry on after an interruption."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import batched, compress, islice
from pathlib import Path
from typing import Any

import numpy as np
import structlog
from filelock import FileLock, Timeout

from erisk_bot import logs
from erisk_bot.conventions import POSTS_MODEL
from erisk_bot.formats.files import as_path, reading
from erisk_bot.posts.answers import (
    CERTAINTY,
    PREDICTED,
    PROBABILITY,
    TABLES,
    Answer,
    check_panel,
    snapped,
    write_run,
    write_table,
)
from erisk_bot.posts.model import load_model, sees_pictures
from erisk_bot.posts.reading import PostRow, read_posts
from erisk_runs.classifiers import Classifier, Post
from erisk_runs.support.arrays import Bools, Floats
from erisk_runs.support.errors import InputError, some
from erisk_runs.support.files import digest_of
from erisk_runs.support.progress import track

CHUNK = 512  # posts; a resumed run makes the same batches, and so the same numbers

log = structlog.get_logger()


@logs.configured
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
    path, out, source = as_path(posts, "posts"), as_path(out, "out"), as_path(model, "model")
    is_run = out.suffix.lower() == ".json"
    _check_output(path, out)
    check_panel(snap)
    loaded = load_model(source)
    classifier, rule, columns = loaded.classifier, loaded.rule, loaded.columns
    columns = (columns if is_run else columns.model_copy(update={"id": []})).but(named)
    read = partial(read_posts, path, columns, pictures=sees_pictures(classifier))
    survey = _Survey(read(), needs_ids=is_run)
    added = [PREDICTED, CERTAINTY, *(PROBABILITY + name for name in classifier.labels)]
    clashes = [name for name in survey.columns if name.strip().lower() in map(str.lower, added)]
    if clashes and not is_run:
        raise InputError(f"{path} has the column {some(clashes)} already; rename or remove it")

    checkpoint = out.with_name(f"{out.name}.unfinished")
    job = survey.digest + digest_of(sorted(filter(Path.is_file, [source, *source.rglob("*")])))
    with _alone(out):
        waiting = (row.post for row in survey.unchanged(read()))
        found = _predict_into(checkpoint, job, classifier, waiting, survey.count)
        given, certainty = rule.decide(found), rule.certainty(found)
        found = snapped(found, classifier.labels, rule.several, snap)
        answers = _answers(classifier.labels, rule.several, given, certainty, found)
        rows = zip(survey.unchanged(read()), answers, strict=True)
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
    if out.suffix.lower() not in {*TABLES, ".json"}:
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


class _Survey:
    """A first pass over the posts, so that a bad row shows before any time is spent."""

    def __init__(self, rows: Iterable[PostRow], *, needs_ids: bool) -> None:
        self.count = 0
        self.columns: dict[str, None] = {}  # rows of JSON Lines may differ in theirs
        digest = hashlib.sha256()
        named: dict[str, int] = {}
        for row in rows:
            if needs_ids and not any(row.id):
                raise InputError(f"{row.place}: a run file needs each post's id; give --id")
            if needs_ids and named.setdefault(row.name, hash(row.post)) != hash(row.post):
                raise InputError(f"{row.place}: another post has the same id")
            self.count += 1
            self.columns |= dict.fromkeys(row.cells)
            digest.update(_content(row))
        self.digest = digest.hexdigest()

    def unchanged(self, rows: Iterator[PostRow]) -> Iterator[PostRow]:
        """A later pass, which fails at its end if the posts are no longer the same."""
        digest = hashlib.sha256()
        for row in islice(rows, self.count):
            digest.update(_content(row))
            yield row
        if digest.hexdigest() != self.digest or next(rows, None):
            raise InputError("the file of posts changed while it was being labelled; start again")


def _content(row: PostRow) -> bytes:
    return repr((row.post.text, row.post.image and row.post.image.resolve())).encode()


def _predict_into(
    path: Path, job: str, classifier: Classifier, posts: Iterable[Post], count: int
) -> Floats:
    """The file holds `job`, which names the posts and the model, then a row of floats a post."""
    header, width = job.encode(), len(classifier.labels)
    with path.open("a+b") as file:
        file.seek(0)
        if file.read(len(header)) != header:
            file.truncate(0)
            file.write(header)
        done = (file.seek(0, os.SEEK_END) - len(header)) // (8 * width * CHUNK) * CHUNK
        file.truncate(len(header) + 8 * width * done)
        if done:
            log.info("carrying on", labelled=done, posts=count)
        waiting = track(islice(posts, done, None), "labelling", count - done)
        for chunk in batched(waiting, CHUNK, strict=False):
            file.write(classifier.predict(chunk).astype("<f8").tobytes())
            file.flush()
            os.fsync(file.fileno())
    return np.fromfile(path, "<f8", offset=len(header)).reshape(-1, width)
