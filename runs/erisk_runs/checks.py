"""The checks that every stage passes, ours or a team's. No cache answers in a stage's place."""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from erisk_runs.errors import InputError
from erisk_runs.own.sample import SAMPLE
from erisk_runs.policies import Policy
from erisk_runs.recovery import StageFailure, attempt, describe
from erisk_runs.runs import Runs
from erisk_runs.runs_file import build_runs
from erisk_runs.stage import Batch, Output, Stage, State, Step
from erisk_runs.train import train
from erisk_runs.training import Training
from erisk_runs.writing import User, Writing

MOST_USERS, MOST_ROUNDS = 8, 4


def check_runs(runs: Runs, users: Sequence[User] | None = None) -> list[str]:
    """The problems of runs that are ready to play, found on the first writings of a few users."""
    rounds = _rounds(users or SAMPLE)
    outputs: dict[Stage, list[Output]] = {}
    problems = []
    for key, stage in runs.stages.items():
        if not outputs.keys() >= set(stage.inputs):
            continue  # the problem of its input is listed already
        batches = [
            replace(batch, inputs=[outputs[source][number] for source in stage.inputs])
            for number, batch in enumerate(rounds)
        ]
        trial = _Trial(stage, batches, [])
        if found := list(_problems(trial, {_plays: "on ordinary writings"})):
            problems += [f"{key}: {problem}" for problem in found]
            continue
        outputs[stage] = [step.output for step in trial.steps]
        problems += [f"{key}: {problem}" for problem in _problems(trial, _CHECKS)]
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
            first, second = (Training(users).output(stage) for _ in range(2))
            if _gap([first], [second]) > stage.tolerance:
                yield f"{key}: fitting it twice gives two models; fix its seed"
    if runs.untrained:
        train(runs, users)


def _arbitrary(writings: Sequence[Writing]) -> list[float]:
    return [len(writing.content) % 11 / 10 for writing in writings]


def _rounds(users: Sequence[User]) -> list[Batch]:
    """The first rounds of a campaign, then one in which everybody's writing is blank."""
    chosen = sorted((user for user in users if user.writings), key=lambda user: user.nick)
    histories = [list(user.writings[:MOST_ROUNDS]) for user in chosen[:MOST_USERS]]
    rounds = [
        [history[:length] for history in histories if len(history) >= length]
        for length in range(1, max(map(len, histories), default=0) + 1)
    ]
    rounds.append([[*h, replace(h[-1], number=len(h), title="", text="")] for h in histories])
    return [Batch([h[-1] for h in part], histories=part, probe=True) for part in rounds]


@dataclass(frozen=True)
class _Trial:
    """A stage, the rounds to try it on, and its steps when it first played them."""

    stage: Stage
    rounds: list[Batch]
    steps: list[Step]

    def batches(self, steps: list[Step]) -> Iterator[Batch]:
        """A copy of each round, with the states left by the `steps` before it."""
        states: dict[str, State] = {}
        for number, batch in enumerate(self.rounds):
            nicks = [writing.nick for writing in batch.writings]
            histories = batch.histories if self.stage.reads_histories else ()
            yield deepcopy(replace(batch, states=list(map(states.get, nicks)), histories=histories))
            states.update(zip(nicks, steps[number].states, strict=False))

    def differs(self, outputs: list[Output], first: list[Output] | None = None) -> str:
        gap = _gap(outputs, first or [step.output for step in self.steps])
        allowed = self.stage.tolerance
        return f"by {gap:.2g}, where its tolerance is {allowed:g}" if gap > allowed else ""

    def replayed(self, stage: Stage) -> list[Output]:
        return [attempt(stage, batch).output for batch in self.batches(self.steps)]


_Check = Callable[[_Trial], Iterator[str]]


def _problems(trial: _Trial, checks: dict[_Check, str]) -> Iterator[str]:
    for check, when in checks.items():
        try:
            yield from check(trial)
        except Exception as error:
            cause = error.in_full() if isinstance(error, StageFailure) else describe(error)
            yield f"fails {when}: {cause}"


def _plays(trial: _Trial) -> Iterator[str]:
    for batch in trial.batches(trial.steps):
        try:
            trial.steps.append(attempt(trial.stage, batch))
        except StageFailure as failure:
            if len(trial.steps) < len(trial.rounds) - 1:
                raise
            yield f"fails on blank text: {failure.in_full()}"
            return


def _repeats(trial: _Trial) -> Iterator[str]:
    if gap := trial.differs(trial.replayed(trial.stage)):
        yield f"does not repeat: the same rounds played again differ {gap}"


def _plays_on_any_thread(trial: _Trial) -> Iterator[str]:
    with ThreadPoolExecutor(1) as thread:
        outputs = thread.submit(trial.replayed, trial.stage).result()
    if gap := trial.differs(outputs):
        yield f"depends on its thread: on another, the same rounds differ {gap}"


def _leaves_its_batch(trial: _Trial) -> Iterator[str]:
    for batch in trial.batches(trial.steps):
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
    states = [state for step in trial.steps for state in step.states]
    if json.loads(json.dumps(states, allow_nan=False)) != states:
        yield "has states that JSON does not keep exactly"


def _takes_any_batching(trial: _Trial) -> Iterator[str]:
    if isinstance(trial.stage, Policy):
        return
    outputs, first = [], []
    for batch, step in zip(trial.batches(trial.steps), trial.steps, strict=False):
        rows = np.arange(len(batch.writings))
        for part in [rows[::-1], *rows[:, None]]:
            outputs.append(attempt(trial.stage, deepcopy(batch.take(part))).output)
            first.append(step.output[part])
    if gap := trial.differs(outputs, first):
        yield f"depends on the batching: writings alone or in another order differ {gap}"


def _survives_storage(trial: _Trial) -> Iterator[str]:
    stage, twin = trial.stage, trial.stage.anew()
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
    gaps = (
        abs(this.astype(float) - that.astype(float)).max() if this.shape == that.shape else np.inf
        for this, that in zip(these, those, strict=True)
    )
    return float(max(gaps, default=0))
