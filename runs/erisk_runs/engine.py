"""Plays the runs, a round at a time. `run`, a resumed `run` and `replay` all go through here."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from erisk_runs.policies import Policy
from erisk_runs.recovery import StageFailure, attempt, isolate
from erisk_runs.runs import Runs
from erisk_runs.stage import Batch, Bools, Floats, Ints, Stage, State, Step, in_order
from erisk_runs.writing import Writing


@dataclass(frozen=True)
class Answers:
    """Every run's answer for every user seen so far, as runs x users."""

    nicks: list[str]  # in order of first appearance
    decisions: Bools
    scores: Floats

    @classmethod
    def empty(cls, runs: int) -> Answers:
        return cls([], np.zeros((runs, 0), dtype=bool), np.zeros((runs, 0)))

    def with_users(self, newcomers: Sequence[str]) -> Answers:
        """A copy in which the newcomers have decision 0 and score 0."""
        blank = np.zeros((len(self.scores), len(newcomers)), dtype=bool)
        decisions, scores = np.hstack([self.decisions, blank]), np.hstack([self.scores, blank])
        return Answers([*self.nicks, *newcomers], decisions, scores)


class Skip(NamedTuple):
    """A writing that a stage could not take. The runs that need the stage keep their answer."""

    nick: str
    stage: str
    cause: str


class Result(NamedTuple):
    rows: Ints  # the writings that the stage took, as places in the round
    step: Step


@dataclass(frozen=True)
class Outcome:
    """A played round, which counts only once the engine adopts it."""

    writings: Sequence[Writing]
    answers: Answers
    states: dict[str, dict[str, State]]  # by nick, then by stage, for the users who wrote
    skips: list[Skip] = field(default_factory=list)
    results: dict[Stage, Result] = field(default_factory=dict)


class Engine:
    def __init__(
        self,
        runs: Runs,
        answers: Answers | None = None,
        states: dict[str, dict[str, State]] | None = None,
        past: Callable[[], Iterable[Writing]] = tuple,
        good: Writing | None = None,
    ) -> None:
        """To resume, give the last answers, the states, all `past` writings and a `good` one."""
        self.runs = runs
        self.stages = runs.stages
        self.answers = answers or Answers.empty(len(runs.runs))
        self.states = states or {}
        self._good = good
        self._keys = {stage: key for key, stage in self.stages.items()}
        self._inputs = {stage: stage.inputs for stage in self._keys}
        self._run_of = {run.policy: number for number, run in enumerate(runs.runs)}
        self._columns = {nick: column for column, nick in enumerate(self.answers.nicks)}
        self._silent = {nick for nick in self._columns if not self.states.get(nick)}  # so far
        self._histories: dict[str, list[Writing]] | None = None
        if any(stage.reads_histories for stage in self._keys):
            self._histories = {}
            self._remember(past())

    def play(self, writings: Sequence[Writing], *, carry_on: bool = False) -> Outcome:
        """Answer a round and change nothing, so that a failed round can be played again.

        Raises StageFailure when a stage fails on more than a few writings, unless `carry_on`.
        """
        writings = sorted(writings, key=lambda writing: writing.nick)
        nicks = [writing.nick for writing in writings]
        answers = self.answers.with_users([nick for nick in nicks if nick not in self._columns])
        fresh = iter(range(len(self._columns), len(answers.nicks)))
        columns = np.array([self._columns[n] if n in self._columns else next(fresh) for n in nicks])
        outcome = Outcome(writings, answers, {n: dict(self.states.get(n, ())) for n in nicks})
        results = outcome.results
        unranked = np.append(columns, [self._columns[nick] for nick in self._silent]).astype(int)
        for key, stage in self.stages.items():
            rows, batch = self._batch(stage, writings, results)
            if isinstance(stage, Policy):
                resting = np.delete(answers.scores[self._run_of[stage]], unranked)
                batch = replace(batch, resting=resting)
            kept, step = self._step(stage, batch, outcome.skips, carry_on)
            results[stage] = Result(rows := rows[kept], step)
            for row, state in zip(rows.tolist(), step.states, strict=False):
                outcome.states[nicks[row]][key] = state
        for run, policy in enumerate(self._run_of):
            rows, step = results[policy]
            if len(rows):
                answers.decisions[run, columns[rows]] |= step.output[:, 0] > 0
                answers.scores[run, columns[rows]] = step.output[:, 1]
        return outcome

    def adopt(self, outcome: Outcome) -> None:
        self.states.update(outcome.states)
        self._adopt_answers(outcome.answers)
        self._remember(outcome.writings)
        self._silent.difference_update(outcome.states)
        self._silent.update(skip.nick for skip in outcome.skips if not self.states[skip.nick])
        skipped = {skip.nick for skip in outcome.skips}
        self._good = next((w for w in outcome.writings if w.nick not in skipped), self._good)

    def add_users(self, nicks: Iterable[str]) -> None:
        """Answer for these users too, though they may never write."""
        newcomers = sorted(set(nicks) - self._columns.keys())
        self._adopt_answers(self.answers.with_users(newcomers))
        self._silent.update(newcomers)

    def batch_for(self, stage: Stage, writing: Writing) -> Batch:
        """What a stage would be given if this writing came next, alone."""
        results: dict[Stage, Result] = {}
        for source in in_order(self._inputs[stage]):
            rows, batch = self._batch(source, [writing], results)
            results[source] = Result(rows, attempt(source, batch))
        return self._batch(stage, [writing], results)[1]

    def _adopt_answers(self, answers: Answers) -> None:
        self.answers = answers
        for nick in answers.nicks[len(self._columns) :]:
            self._columns[nick] = len(self._columns)

    def _batch(
        self, stage: Stage, writings: Sequence[Writing], results: dict[Stage, Result]
    ) -> tuple[Ints, Batch]:
        """The writings that all of the stage's inputs took, with what the stage needs for them."""
        sources = [results[source] for source in self._inputs[stage]]
        rows, inputs = np.arange(len(writings)), [source.step.output for source in sources]
        if any(len(source.rows) < len(writings) for source in sources):
            for source in sources:
                rows = np.intersect1d(rows, source.rows)
            if not len(rows):
                return rows, Batch([])
            writings = [writings[row] for row in rows.tolist()]
            inputs = [s.step.output[np.searchsorted(s.rows, rows)] for s in sources]
        key, known, histories = self._keys[stage], self.states, self._histories or {}
        states: list[State] = [None] * len(writings)
        if stage.stateful:
            states = [known[w.nick].get(key) if w.nick in known else None for w in writings]
        if not stage.reads_histories:
            return rows, Batch(writings, inputs, states)
        return rows, Batch(
            writings, inputs, states, [[*histories.get(w.nick, ()), w] for w in writings]
        )

    def _step(
        self, stage: Stage, batch: Batch, skips: list[Skip], carry_on: bool
    ) -> tuple[Ints, Step]:
        key, good = self._keys[stage], self._good
        earlier = (lambda: self._probe(stage, good)) if good else None
        try:
            kept, step, causes = isolate(stage, batch, earlier)
        except StageFailure as failure:
            if not carry_on:
                raise StageFailure(f"stage '{key}' fails: {failure}") from failure.__cause__
            kept, step = np.arange(0), Step(None)
            causes = dict.fromkeys(range(len(batch.writings)), str(failure))
        skips += [Skip(batch.writings[row].nick, key, cause) for row, cause in causes.items()]
        return kept, step

    def _probe(self, stage: Stage, good: Writing) -> Batch:
        """A writing that passed before, as the first of a new user."""
        batch = self.batch_for(stage, good)
        return replace(batch, states=[None], histories=batch.histories and [[good]])

    def _remember(self, writings: Iterable[Writing]) -> None:
        if self._histories is not None:
            for writing in writings:
                self._histories.setdefault(writing.nick, []).append(writing)
