"""Telling a bad writing, which may be skipped, from a broken stage, which must be waited for."""

import traceback
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from erisk_runs.errors import InputError
from erisk_runs.stage import Batch, Ints, Stage, Step

FEW = 3  # writings of a round, or one in a hundred if that is more


class StageFailure(Exception):
    """A stage raised, or gave an unusable output. The message holds no writing."""

    def in_full(self) -> str:
        """With the error's own words, for someone at the keyboard and never for a log."""
        cause = self.__cause__
        return str(self) if cause is None or isinstance(cause, InputError) else f"{self}: {cause}"


class BadOutput(InputError):
    """What a stage returned is not what it must return."""


def attempt(stage: Stage, batch: Batch) -> Step:
    """One step, with its output checked."""
    try:
        step = stage.step(batch)
        check_output(step.output, len(batch.writings))
    except (Exception, SystemExit) as error:
        raise StageFailure(describe(error)) from error
    return step


def check_output(output: object, count: int) -> None:
    shape = getattr(output, "shape", ())
    if shape[:1] != (count,):
        raise BadOutput(f"it gave an output of shape {shape} for {count} writings")
    values = output if isinstance(output, np.ndarray) else getattr(output, "data", ())
    if not np.isfinite(values).all():
        raise BadOutput("it gave a number that is not finite")


def describe(error: BaseException) -> str:
    """An error's type and place. Other people's messages are left out, as they may quote text."""
    if isinstance(error, InputError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    own = [f for f in frames if not any(p in f.filename for p in ("site-packages", "erisk_runs"))]
    frame = [f for f in own if not f.filename.startswith(_STANDARD_LIBRARY)][-1:] or frames[-1:]
    return type(error).__name__ + "".join(f" at {f.filename}:{f.lineno}" for f in frame)


_STANDARD_LIBRARY = (traceback.__file__.removesuffix("traceback.py"), "<")


def isolate(
    stage: Stage, batch: Batch, earlier: Callable[[], Batch] | None
) -> tuple[Ints, Step, dict[int, str]]:
    """The rows that the stage took, its step over them, and why each other row failed.

    `earlier` gives a writing known to be good, for a round in which none passes.
    """
    rows = np.arange(len(batch.writings))
    if not len(rows):
        return rows, Step(None), {}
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
    return kept, attempt(stage, batch.take(kept)) if len(kept) else Step(None), causes


def _try(stage: Stage, batch: Batch) -> Step | StageFailure:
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
