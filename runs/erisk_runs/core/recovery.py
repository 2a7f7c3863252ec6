"""Telling a bad writing, which may be skipped, from a broken stage, which must be waited for."""

import traceback
from asyncio import CancelledError
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from erisk_runs.core.output import Output
from erisk_runs.core.stage import Batch, Stage
from erisk_runs.support.arrays import Ints, is_dense
from erisk_runs.support.errors import InputError

FEW = 3  # writings of a round, or one in a hundred if that is more
FAILURES = (Exception, SystemExit, CancelledError, BaseExceptionGroup)  # all but a user's interrupt


class StageFailure(Exception):
    """A stage raised, or gave an unusable output. The message holds no writing."""

    def in_full(self) -> str:
        """With the error's own words, for someone at the keyboard and never for a log."""
        cause = self.__cause__
        return str(self) if cause is None or isinstance(cause, InputError) else f"{self}: {cause}"


class BadOutput(InputError):
    """What a stage returned is not what it must return."""


def attempt(stage: Stage, batch: Batch) -> Output:
    """One step, with its output checked."""
    try:
        return checked(stage, stage.step(stage.as_read(batch)), len(batch.writings))
    except FAILURES as error:
        raise StageFailure(describe(error)) from error


def checked(stage: Stage, output: Output, count: int) -> Output:
    """The output, with its scores in double precision."""
    parts = output.parts
    if any(str(part.name).lower() not in parts for part in stage.gives):
        raise BadOutput(f"it must give {stage.gives}, but gave {' and '.join(parts) or 'nothing'}")
    for name, part in parts.items():
        if part.shape[0] != count or part.ndim != 1 + (name == "vectors"):
            raise BadOutput(f"it gave {name} of shape {part.shape} for {count} writings")
        if name != "signals" and not np.isfinite(part if is_dense(part) else part.data).all():
            raise BadOutput("it gave a number that is not finite")
    if output.scores.dtype == np.float64:
        return output
    return output._replace(scores=output.scores.astype(np.float64))


def describe(error: BaseException) -> str:
    """An error's type and place. Other people's messages are left out, as they may quote text."""
    if isinstance(error, InputError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    own = [f for f in frames if not any(p in f.filename for p in ("site-packages", "erisk_runs"))]
    frame = [f for f in own if not f.filename.startswith(_STANDARD_LIBRARY)][-1:] or frames[-1:]
    return type(error).__name__ + "".join(f" at {f.filename}:{f.lineno}" for f in frame)


def in_full(error: BaseException) -> str:
    """With the error's own words, for someone at the keyboard and never for a log."""
    return str(error) if isinstance(error, InputError) else f"{describe(error)}: {error}"


_STANDARD_LIBRARY = (traceback.__file__.removesuffix("traceback.py"), "<")


def isolate(
    stage: Stage, batch: Batch, earlier: Callable[[], Batch] | None
) -> tuple[Ints, Output, dict[int, str]]:
    """The rows that the stage took, its output for them, and why each other row failed.

    `earlier` gives a writing known to be good, for a round in which none passes.
    """
    rows = np.arange(len(batch.writings))
    if not len(rows):
        return rows, Output(), {}
    if not isinstance(first := _try(stage, batch), StageFailure):
        return rows, first, {}
    if not isinstance(second := _try(stage, batch), StageFailure):
        return rows, second, {}

    suspects = _bisect(stage, batch, rows, max(FEW, len(rows) // 100))
    kept = np.setdiff1d(rows, suspects)
    if len(kept):
        good = batch.take(kept[:1])
    elif earlier:
        good = earlier()
    else:
        raise second
    # The good writing must pass before and after, or an outage would look like a bad writing.
    causes = {}
    attempt(stage, replace(good, probe=True))
    for row in suspects:
        if isinstance(alone := _try(stage, batch.take([row])), StageFailure):
            causes[row] = str(alone)
            attempt(stage, replace(good, probe=True))
    kept = np.setdiff1d(rows, list(causes))
    return kept, attempt(stage, batch.take(kept)) if len(kept) else Output(), causes


def _try(stage: Stage, batch: Batch) -> Output | StageFailure:
    try:
        return attempt(stage, batch)
    except StageFailure as failure:
        return failure


def _bisect(stage: Stage, batch: Batch, rows: Ints, most: int) -> list[int]:
    """The rows that fail alone. Raises as soon as there are more than `most`."""
    suspects: list[int] = []
    parts = np.array_split(rows, min(2, len(rows)))
    while parts:
        part = parts.pop()
        if not isinstance(failure := _try(stage, batch.take(part)), StageFailure):
            continue
        if len(part) > 1:
            parts += np.array_split(part, 2)
        elif len(suspects) == most:
            raise failure
        else:
            suspects.append(int(part[0]))
    return sorted(suspects)
