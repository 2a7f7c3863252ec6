"""The checks that every stage passes, ours or a team's. No cache answers in a stage's place."""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from erisk_runs.core.folds import Training
from erisk_runs.core.output import Output
from erisk_runs.core.recovery import StageFailure, attempt, describe
from erisk_runs.core.runs import Runs
from erisk_runs.core.sample import SAMPLE
from erisk_runs.core.stage import Batch, Policy, Stage
from erisk_runs.core.stepping import fit, through_rounds
from erisk_runs.core.writing import User, Writing
from erisk_runs.fitting.train import train
from erisk_runs.runs_file import build_runs
from erisk_runs.support.errors import InputError

__all__ = ["check_policy", "check_runs", "check_scorer"]

MOST_USERS, MOST_ROUNDS = 8, 4


def check_runs(runs: Runs, users: Sequence[User] | None = None) -> list[str]:
    """The problems of runs that are ready to play, found on the first writings of a few users."""
    rounds = _rounds(users or SAMPLE)
    outputs: dict[Stage, list[Output]] = {}
    problems = []
    for key, stage in runs.stages.items():
        if not outputs.keys() >= set(stage.inputs):
            continue  # the problem of its input is listed already
        trial, inputs = _Trial(stage, [], []), (outputs[source] for source in stage.inputs)
        given = ((writings, rest) for writings, *rest in zip(rounds, *inputs, strict=True))
        try:
            for batch, output in through_rounds(stage, given, probe=True):
                trial.rounds.append(batch)
                trial.outputs.append(output)
        except StageFailure as failure:
            text = "blank text" if len(trial.rounds) == len(rounds) - 1 else "ordinary writings"
            problems.append(f"{key}: fails on {text}: {failure.in_full()}")
            continue
        outputs[stage] = trial.outputs
        problems += [f"{key}: {problem}" for problem in _problems(trial)]
    return problems


def check_scorer(scorer: Any, users: Sequence[User] | None = None, **settings: Any) -> None:
    """Assert that a function, class, `FILE.py:NAME` or kind passes. It is fitted if it must be."""
    _require({"kind": scorer, **settings}, {"kind": "threshold", "threshold": 0.5}, users)


def check_policy(
    policy: Any, users: Sequence[User] | None = None, scorer: Any = None, **settings: Any
) -> None:
    """Assert that a policy passes, by default on arbitrary scores from 0 to 1."""
    _require(scorer or _arbitrary, {"kind": policy, **settings}, users)


def _require(scorer: Any, policy: Any, users: Sequence[User] | None) -> None:
    try:
        runs = build_runs({"run": [{"name": "check", "scorer": scorer, "policy": policy}]})
        with closing(runs):
            problems = [*_fit(runs, users or SAMPLE), *check_runs(runs, users)]
    except InputError as error:
        problems = [str(error)]
    if problems:
        raise AssertionError("\n".join(problems))


def _fit(runs: Runs, users: Sequence[User]) -> Iterator[str]:
    for stage, key in runs.names.items():
        if stage.needs_training:
            first, second = (fit(stage, Training(users)) for _ in range(2))
            if _gap([first], [second]) > stage.tolerance:
                yield f"{key}: fitting it twice gives two models; fix its seed"
    if runs.untrained:
        train(runs, users)


def _arbitrary(writings: Sequence[Writing]) -> list[float]:
    return [len(writing.content) % 11 / 10 for writing in writings]


def _rounds(users: Sequence[User]) -> list[list[Writing]]:
    """The first rounds of a campaign, then one in which everybody's writing is blank."""
    chosen = sorted((user for user in users if user.writings), key=lambda user: user.nick)
    histories = [user.writings[:MOST_ROUNDS] for user in chosen[:MOST_USERS]]
    rounds = [list(filter(None, writings)) for writings in zip_longest(*histories)]
    return [*rounds, [replace(h[-1], number=len(h), title="", text="") for h in histories]]


@dataclass(frozen=True)
class _Trial:
    """A stage, with what it was given and what it gave when it first played the rounds."""

    stage: Stage
    rounds: list[Batch]
    outputs: list[Output]

    def batches(self) -> Iterator[Batch]:
        return map(deepcopy, self.rounds)

    def differs(self, outputs: list[Output], first: list[Output] | None = None) -> str:
        gap = _gap(outputs, first or self.outputs)
        allowed = self.stage.tolerance
        return f"by {gap:.2g}, where its tolerance is {allowed:g}" if gap > allowed else ""

    def replayed(self, stage: Stage) -> list[Output]:
        return [attempt(stage, batch) for batch in self.batches()]


_Check = Callable[[_Trial], Iterator[str]]


def _problems(trial: _Trial) -> Iterator[str]:
    for check, when in _CHECKS.items():
        try:
            yield from check(trial)
        except Exception as error:
            cause = error.in_full() if isinstance(error, StageFailure) else describe(error)
            yield f"fails {when}: {cause}"


def _repeats(trial: _Trial) -> Iterator[str]:
    if gap := trial.differs(trial.replayed(trial.stage)):
        yield f"does not repeat: the same rounds played again differ {gap}"


def _plays_on_any_thread(trial: _Trial) -> Iterator[str]:
    with ThreadPoolExecutor(1) as thread:
        outputs = thread.submit(trial.replayed, trial.stage).result()
    if gap := trial.differs(outputs):
        yield f"depends on its thread: on another, the same rounds differ {gap}"


def _leaves_its_batch(trial: _Trial) -> Iterator[str]:
    for batch in trial.batches():
        before = deepcopy(batch)
        attempt(trial.stage, batch)
        same = all(
            getattr(batch, part) == getattr(before, part)
            for part in ("writings", "states", "histories")
        )
        if not same or _gap(batch.inputs, before.inputs):
            yield "changes the batch that it is given"
            return


def _keeps_plain_states(trial: _Trial) -> Iterator[str]:
    states = [state for output in trial.outputs for state in output.states]
    if json.loads(json.dumps(states, allow_nan=False)) != states:
        yield "has states that JSON does not keep exactly"


def _takes_any_batching(trial: _Trial) -> Iterator[str]:
    if isinstance(trial.stage, Policy):
        return
    outputs, first = [], []
    for batch, output in zip(trial.batches(), trial.outputs, strict=True):
        rows = np.arange(len(batch.writings))
        for part in [rows[::-1], *rows[:, None]]:
            outputs.append(attempt(trial.stage, deepcopy(batch.take(part))))
            first.append(output.take(part))
    if gap := trial.differs(outputs, first):
        yield f"depends on the batching: writings alone or in another order differ {gap}"


def _survives_storage(trial: _Trial) -> Iterator[str]:
    stage, twin = trial.stage, trial.stage.unfitted_copy()
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder, closing(twin):
        if stage.needs_training:
            stage.save(Path(folder))
            twin.load(Path(folder))
        if gap := trial.differs(trial.replayed(twin)):
            yield f"does not survive save and load: the loaded copy differs {gap}"


_CHECKS: dict[_Check, str] = {  # and what the stage was doing, should it raise
    _repeats: "when a round is played again",
    _leaves_its_batch: "when a round is played a third time",
    _plays_on_any_thread: "on a second thread (`run` loads on one and scores on another)",
    _keeps_plain_states: "to store its states as JSON",
    _takes_any_batching: "when writings are batched differently",
    _survives_storage: "when saved and loaded",
}


def _gap(these: Sequence[Output], those: Sequence[Output]) -> float:
    """The largest difference between dense or sparse outputs."""
    pairs = (
        (getattr(this, name), getattr(that, name))
        for this, that in zip(these, those, strict=True)
        for name in (this.parts | that.parts).keys() - {"signals"}
    )
    gaps = (
        abs(a.astype(float) - b.astype(float)).max() if a.shape == b.shape else np.inf
        for a, b in pairs
    )
    return float(max(gaps, default=0))
