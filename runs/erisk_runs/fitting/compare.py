"""Cross-validating runs on the same folds. Every model and threshold is fitted inside a fold."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import orjson
import structlog

from erisk_runs.core.folds import Histories, Training
from erisk_runs.core.output import Output
from erisk_runs.core.runs import Run, fingerprint
from erisk_runs.core.stage import Policy, Stage, in_order
from erisk_runs.core.stepping import fit
from erisk_runs.core.writing import User
from erisk_runs.evaluation import RANKS_AT
from erisk_runs.evaluation.scoring import Record
from erisk_runs.fitting.trials import FoldResult, Trial, attempt_all
from erisk_runs.fitting.variants import Candidate
from erisk_runs.support.arrays import Bools
from erisk_runs.support.errors import InputError
from erisk_runs.support.heap import frozen_heap
from erisk_runs.support.progress import track
from erisk_runs.support.store import Store, key_of

LATER_SHARE = 1 / 3
LARGEST_KEPT = 2**29  # bytes of one stage's output that are kept for carrying on

log = structlog.get_logger()

type Repeats = list[list[Bools]]  # for each repeat and fold, the users that it holds out


def at_random(users: Sequence[User], folds: int, repeats: int, seed: int) -> Repeats:
    """Each fold has its share of either class. Users are in nick order, here and below."""
    dealings = (Training(users, folds, seed + repeat).fold for repeat in range(repeats))
    return [[dealt == fold for fold in np.unique(dealt)] for dealt in dealings]


def by_group(users: Sequence[User], group_of: Mapping[str, int]) -> Repeats:
    groups = np.array([group_of[user.nick] for user in Histories(users).served])
    return [[groups == group for group in np.unique(groups)]]


def the_later(users: Sequence[User]) -> Repeats:
    """One fold, of the users whose writings' middle date is the latest."""
    dated = ([w.date.timestamp() for w in u.writings if w.date] for u in Histories(users).served)
    middles = np.array([np.median(dates) if dates else np.nan for dates in dated])
    if (
        np.isnan(middles).any()
        or not (held := middles > np.quantile(middles, 1 - LATER_SHARE)).any()
    ):
        raise InputError(
            "to hold out the later users, all need dated writings, and dates that differ"
        )
    return [[held]]


@dataclass(frozen=True)
class Validated:
    records: list[Record]  # for each repeat, the runs that never failed, over all held-out users
    failures: dict[str, str]  # by the run's name


@frozen_heap()
def cross_validate(
    candidates: Sequence[Candidate],
    users: Sequence[User],
    repeats: Repeats,
    *,
    jobs: int | None = None,
    resume: bool = False,
) -> Validated:
    """What has been done is kept until the end, and read again only to `resume`."""
    everybody, folds = Training(users), [held for repeat in repeats for held in repeat]
    for held in folds:
        if min((everybody.positive & ~held).sum(), (~everybody.positive & ~held).sum()) < 2:
            raise InputError("a fold leaves fewer than two users of a class to learn from")
    progress = _Progress(candidates, everybody, folds, resume)
    done, failures = progress.results(), dict[Run, str]()
    waiting = [c for c in candidates if any((c.run, n) not in done for n in range(len(folds)))]
    ready = _play_shared([c.run for c in waiting], everybody, progress, failures)
    trials = [
        Trial(number, held, runs, group[0].training)
        for group in _sharing_what_they_learn([c for c in waiting if c.run not in failures])
        for number, held in enumerate(folds)
        if (runs := [c.run for c in group if (c.run, number) not in done])
    ]
    log.info(
        "comparing; after a stop, use --resume",
        runs=len(candidates),
        folds=len(folds),
        trials=len(trials),
    )
    for trial, results in track(
        attempt_all(trials, everybody, ready, jobs), "comparing", len(trials)
    ):
        for run, result in zip(trial.runs, results, strict=True):
            if isinstance(result, str):
                failures.setdefault(run, result)
            else:
                done[run, trial.fold] = result
                progress.keep_result(run, trial.fold, result)
    if not failures:
        progress.store.delete()
    runs, numbers = [c.run for c in candidates if c.run not in failures], iter(range(len(folds)))
    records = [
        _pooled(
            runs,
            [
                (held, [done[run, n] for run in runs])
                for held, n in zip(repeat, numbers, strict=False)
            ],
            everybody,
        )
        for repeat in (repeats if runs else ())
    ]
    return Validated(records, {run.name: cause for run, cause in failures.items()})


def _is_shared(stage: Stage) -> bool:
    """Whether its output is the same in every fold."""
    return not any(isinstance(s, Policy) or s.learns for s in in_order([stage]))


def _play_shared(
    runs: Sequence[Run], everybody: Training, progress: _Progress, failures: dict[Run, str]
) -> list[Stage]:
    """Once for all users. Gives those stages that the folds draw on."""
    ready: dict[Stage, None] = {}
    broken: dict[Stage, str] = {}
    for run in runs:
        per_fold = [stage for stage in in_order([run.policy]) if not _is_shared(stage)]
        for stage in (source for s in per_fold for source in s.inputs if _is_shared(source)):
            if stage not in ready and stage not in broken:
                try:
                    progress.play(stage, everybody)
                    ready[stage] = None
                except InputError as error:
                    broken[stage] = str(error)
            if stage in broken:
                failures[run] = broken[stage]
    for stage in in_order([run.policy for run in runs]):
        stage.close()
    everybody.outputs = {stage: everybody.outputs[stage] for stage in ready}
    return list(ready)


def _sharing_what_they_learn(candidates: Sequence[Candidate]) -> list[list[Candidate]]:
    """Groups that have no stage in common that a fold must fit."""
    groups: list[tuple[set[object], list[Candidate]]] = []
    for candidate in candidates:
        own = in_order([candidate.run.policy])
        learned: set[object] = {(s, str(candidate.training)) for s in own if not _is_shared(s)}
        joined = [group for group in groups if group[0] & learned]
        members = [member for _, earlier in joined for member in earlier]
        groups = [group for group in groups if not group[0] & learned]
        groups.append((learned.union(*(stages for stages, _ in joined)), [*members, candidate]))
    return [members for _, members in groups]


def _pooled(
    runs: Sequence[Run], folds: Sequence[tuple[Bools, Sequence[FoldResult]]], everybody: Histories
) -> Record:
    """The folds' campaigns as if they were one. Their scales differ, so users rank by quantile."""
    from scipy.stats import rankdata  # it is slow to import

    users = np.concatenate([np.flatnonzero(held) for held, _ in folds])
    record = Record([run.name for run in runs], nicks=[everybody.served[n].nick for n in users])
    record.delays = np.hstack([[one.delays for one in played] for _, played in folds])
    rankings = np.dstack(
        [
            rankdata([one.rankings for one in played], axis=-1) / (held.sum() + 1)
            for held, played in folds
        ]
    )
    longest = everybody.lengths[users].max()
    record.rankings = {n: rankings[:, at] for at, n in enumerate(RANKS_AT) if n <= longest}
    return record


class _Progress:
    """A comparison's finished work on disk, under digests of all that it rests on."""

    def __init__(
        self,
        candidates: Sequence[Candidate],
        everybody: Histories,
        folds: list[Bools],
        resume: bool,
    ) -> None:
        corpus = hashlib.sha256(np.array(folds).tobytes())
        for user in everybody.served:
            corpus.update(orjson.dumps([user.label, user.writings], default=str))
        self.store = Store(f"a comparison on {corpus.hexdigest()}")
        if not resume:
            self.store.delete()
        self._folds, self._stages = len(folds), dict[Stage, bytes]()
        alike = Counter[bytes]()  # as are two closures of one function
        for stage in in_order([candidate.run.policy for candidate in candidates]):
            places = [str(v) for v in stage.settings(str).values() if isinstance(v, Path | str)]
            key = key_of(
                [fingerprint(stage), places, [self._stages[s].hex() for s in stage.inputs]]
            )
            alike[key] += 1
            self._stages[stage] = key_of([key.hex(), alike[key]])
        self._runs = {
            c.run: [
                self._stages[c.run.policy].hex(),
                str(c.training),
                [(r.metric, r.search) for r in (*c.run.voters, c.run)],
            ]
            for c in candidates
        }

    def results(self) -> dict[tuple[Run, int], FoldResult]:
        places = {
            key_of([self._runs[run], n]): (run, n) for run in self._runs for n in range(self._folds)
        }
        found = self.store.read(list(places))
        return {
            places[key]: FoldResult(*map(np.array, orjson.loads(packed)))
            for key, packed in found.items()
        }

    def keep_result(self, run: Run, fold: int, played: FoldResult) -> None:
        packed = orjson.dumps([part.tolist() for part in played])
        self.store.write([(key_of([self._runs[run], fold]), packed)])

    def play(self, stage: Stage, everybody: Training) -> None:
        """A stage that another process uses whole is quick, and must be fitted to be used."""
        key, keeps = self._stages[stage], stage.stand_in() is not stage
        if keeps and (found := self.store.read([key])):
            everybody.outputs[stage] = Output.unpack(found[key])
            return
        output = fit(stage, everybody)
        if keeps and len(packed := output.pack()) < LARGEST_KEPT:
            self.store.write([(key, packed)])
