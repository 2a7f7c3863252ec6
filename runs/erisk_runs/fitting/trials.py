"""Fitting runs on one fold's users and playing the others, in worker processes."""

import gc
import io
import os
import pickle
import signal
import sys
import threading
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import as_completed
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import cloudpickle
import numpy as np
import psutil
import structlog
from loky import BrokenProcessPool, ProcessPoolExecutor
from tqdm import tqdm

from erisk_runs.core.folds import Histories, Training
from erisk_runs.core.output import Output
from erisk_runs.core.recovery import FAILURES, in_full
from erisk_runs.core.runs import Run, TrainingSettings
from erisk_runs.core.stage import Stage, in_order
from erisk_runs.core.stepping import played
from erisk_runs.core.writing import User
from erisk_runs.evaluation import RANKS_AT
from erisk_runs.fitting.train import fit_run
from erisk_runs.support.arrays import Bools, Floats, Ints
from erisk_runs.support.heap import rare_collections
from erisk_runs.support.threads import CORES

IDLE_SECONDS = 60  # after which a worker ends, should its parent have been killed
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS")


class Trial(NamedTuple):
    """Runs that share what they learn, and the users to keep from them."""

    fold: int
    held: Bools  # by user
    runs: Sequence[Run]
    training: TrainingSettings


class FoldResult(NamedTuple):
    """How a run did on the held users."""

    delays: Ints
    rankings: Floats  # a row for each of RANKS_AT


type Results = list[FoldResult | str]  # for each of a trial's runs; a text says why it failed


@dataclass(frozen=True)
class Shared:
    """All users, and their outputs of the stages that learn nothing."""

    users: Sequence[User]
    stand_ins: Sequence[Stage]
    outputs: Sequence[Output]


def attempt_all(
    trials: Sequence[Trial], everybody: Histories, ready: Sequence[Stage], jobs: int | None
) -> Iterator[tuple[Trial, Results]]:
    """As they end. Each works on copies of the stages, but for those that are `ready`."""
    shared = Shared(
        everybody.served, [s.stand_in() for s in ready], [everybody.outputs[s] for s in ready]
    )
    places = {id(stage): place for place, stage in enumerate(ready)}
    if not trials:
        return
    with TemporaryDirectory(prefix="erisk-bot-") as folder:  # which only its owner can read
        with (path := Path(folder, "shared")).open("wb") as file:
            pickle.dump(shared, file)
        room = psutil.virtual_memory().available // (5 * path.stat().st_size + 2**29)
        jobs = min(jobs or max(min(CORES, room), 1), len(trials))
        lost = yield from _in_workers(trials, path, places, jobs)
        # Alone, each run shows whether it was the cause.
        for alone in (trial._replace(runs=[run]) for trial, _ in lost for run in trial.runs):
            for _, cause in (yield from _in_workers([alone], path, places, 1)):
                yield alone, [cause]


def _in_workers(
    trials: Sequence[Trial], shared: Path, places: Mapping[int, int], jobs: int
) -> Generator[tuple[Trial, Results], None, list[tuple[Trial, str]]]:
    """Returns the trials that were lost as a whole, each with the cause."""
    limits = {name: os.environ.get(name, str(max(CORES // jobs, 1))) for name in THREAD_LIMITS}
    workers, lost = (
        ProcessPoolExecutor(jobs, timeout=IDLE_SECONDS, initializer=_begin, env=limits),
        [],
    )
    try:
        futures = {}
        for trial in trials:
            try:
                futures[workers.submit(_attempt, shared, _packed(trial, places))] = trial
            except Exception as error:
                lost.append((trial, f"it cannot be sent to another process: {error}"))
        for future in as_completed(futures):
            try:
                results = future.result()
            except BrokenProcessPool:
                lost.append((futures[future], "its process died, perhaps for want of memory"))
            except Exception as error:
                lost.append((futures[future], f"another process cannot load it: {error}"))
            else:
                yield futures[future], results
    finally:
        workers.shutdown(kill_workers=True)
    return lost


def _packed(trial: Trial, places: Mapping[int, int]) -> bytes:
    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, part: object) -> int | None:
            return places.get(id(part))

    Pickler(packed := io.BytesIO()).dump(trial)
    return packed.getvalue()


def _begin() -> None:
    """Only the parent talks to the user, and stops the workers."""
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdout = sys.stderr
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a stopped worker would leak


@lru_cache(1)
def _loaded(shared: Path) -> Shared:
    with rare_collections(), shared.open("rb") as file:
        loaded: Shared = pickle.load(file)
    gc.freeze()
    return loaded


def _attempt(path: Path, packed: bytes) -> Results:
    shared = _loaded(path)
    drawn_on: dict[Stage, Output] = {}

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: int) -> Stage:
            drawn_on[shared.stand_ins[place]] = shared.outputs[place]
            return shared.stand_ins[place]

    trial: Trial = Unpickler(io.BytesIO(packed)).load()
    held_rows = np.repeat(trial.held, [len(user.writings) for user in shared.users])
    seen = Training(
        list(compress(shared.users, ~trial.held)), trial.training.folds, trial.training.seed
    )
    held = Histories(list(compress(shared.users, trial.held)))
    for cohort, rows in ((seen, ~held_rows), (held, held_rows)):
        cohort.outputs |= {
            stage: output.take(np.flatnonzero(rows)) for stage, output in drawn_on.items()
        }
    results: Results = []
    for run in trial.runs:
        try:
            for one in (*run.voters, run):
                if one.policy not in seen.outputs:
                    fit_run(one, seen)
            results.append(_result_of(run, held))
        except FAILURES as error:
            results.append(in_full(error))
    for stage in in_order([run.policy for run in trial.runs]):
        stage.close()
    return results


def _result_of(run: Run, held: Histories) -> FoldResult:
    output = played(run.policy, held)
    latest = held.starts + np.minimum.outer(RANKS_AT, held.lengths) - 1
    return FoldResult(
        held.delays(output.alerts.astype(float), np.ones(1))[0], output.scores[latest]
    )
