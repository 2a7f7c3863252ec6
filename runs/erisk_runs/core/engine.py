"""Plays the runs, a round at a time. `run`, a resumed `run` and `replay` all go through here."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from erisk_runs.core.memory import Kept, Memory, States
from erisk_runs.core.output import Output
from erisk_runs.core.recovery import StageFailure, attempt, isolate
from erisk_runs.core.runs import Runs
from erisk_runs.core.stage import Batch, Stage, in_order
from erisk_runs.core.writing import Writing
from erisk_runs.support.arrays import Bools, Floats, Ints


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
        """A copy in which the newcomers have decision 0, and a score that is yet to be set."""
        blank = np.zeros((len(self.scores), len(newcomers)), dtype=bool)
        decisions, scores = np.hstack([self.decisions, blank]), np.hstack([self.scores, blank])
        return Answers([*self.nicks, *newcomers], decisions, scores)


class Skip(NamedTuple):
    """A writing that a stage could not take. The runs that need the stage keep their answer."""

    nick: str
    stage: str
    cause: str


class Taken(NamedTuple):
    """A stage's part in a round."""

    rows: Ints  # the writings that it took, as places in the round
    batch: Batch
    output: Output


@dataclass(frozen=True)
class Outcome:
    """A played round, which counts only once the engine adopts it."""

    writings: Sequence[Writing]
    answers: Answers
    states: States  # of the users who wrote
    skips: list[Skip] = field(default_factory=list)
    kept: list[Kept] = field(default_factory=list)
    taken: dict[Stage, Taken] = field(default_factory=dict)
    scored: Bools = field(default_factory=lambda: np.empty(0, bool))  # so far, as runs x users


class Engine:
    def __init__(
        self,
        runs: Runs,
        answers: Answers | None = None,
        states: States | None = None,
        past: Callable[[], Iterable[Writing]] = tuple,
        good: Writing | None = None,
        kept: Callable[[], Iterable[Kept]] = tuple,
    ) -> None:
        """To resume, give the last answers, the states, all `past` writings and `kept` outputs.

        `good` is a writing that every stage has taken.
        """
        self.runs = runs
        self.stages = runs.stages
        self.answers = answers or Answers.empty(len(runs.runs))
        self._good = good
        self._keys = {stage: key for key, stage in self.stages.items()}
        self._inputs = {stage: stage.inputs for stage in self._keys}
        self._run_of: dict[Stage, int] = {
            run.policy: number for number, run in enumerate(runs.runs)
        }
        self._columns = {nick: column for column, nick in enumerate(self.answers.nicks)}
        self.memory = memory = Memory(self._keys, self._keys)
        memory.add(
            past() if memory.keeps_histories else (),
            states or {},
            kept() if memory.recalled else (),
        )
        # A run's policy has a state for each user whom it has scored, whatever its kind was then.
        held = [memory.states.get(nick, ()) for nick in self.answers.nicks]
        scored = [
            [any(k.startswith(f"{r.name}/") for k in keys) for keys in held] for r in runs.runs
        ]
        self._scored: Bools = np.array(scored, dtype=bool)

    def play(self, writings: Sequence[Writing], *, carry_on: bool = False) -> Outcome:
        """Answer a round and change nothing, so that a failed round can be played again.

        Raises StageFailure when a stage fails on more than a few writings, unless `carry_on`.
        """
        writings = sorted(writings, key=lambda writing: writing.nick)
        nicks = [writing.nick for writing in writings]
        answers = self.answers.with_users([nick for nick in nicks if nick not in self._columns])
        fresh = iter(range(len(self._columns), len(answers.nicks)))
        columns = np.array(
            [self._columns[n] if n in self._columns else next(fresh) for n in nicks], int
        )
        states = {nick: dict(self.memory.states.get(nick, ())) for nick in nicks}
        outcome = Outcome(writings, answers, states, scored=(scored := self._widened(answers)))
        for key, stage in self.stages.items():
            rows, batch = self._batch(self.memory, stage, writings, outcome.taken)
            if (run := self._run_of.get(stage)) is not None:
                absent = scored[run].copy()
                absent[columns] = False
                batch = replace(batch, absent=answers.scores[run, absent])
            kept, output = self._step(stage, batch, outcome.skips, carry_on)
            if len(kept) < len(rows):
                rows, batch = rows[kept], batch.take(kept)
            outcome.taken[stage] = Taken(rows, batch, output)
            for row, state in zip(rows.tolist(), output.states, strict=False):
                outcome.states[nicks[row]][key] = state
            if run is not None and len(rows):
                places = columns[rows]
                answers.decisions[run, places] |= output.alerts
                answers.scores[run, places], scored[run, places] = output.scores, True
        for stage in self.memory.recalled:
            rows, _, output = outcome.taken[stage]
            outcome.kept.append(Kept(self._keys[stage], [nicks[row] for row in rows], output))
        _rank_last(answers, scored)
        return outcome

    def adopt(self, outcome: Outcome) -> None:
        self.memory.add(outcome.writings, outcome.states, outcome.kept)
        self._adopt_answers(outcome.answers, outcome.scored)
        skipped = {skip.nick for skip in outcome.skips}
        self._good = next((w for w in outcome.writings if w.nick not in skipped), self._good)

    def add_users(self, nicks: Iterable[str]) -> None:
        """Answer for these users too, though they may never write."""
        if newcomers := sorted(set(nicks) - self._columns.keys()):
            answers = self.answers.with_users(newcomers)
            self._adopt_answers(answers, self._widened(answers))
            _rank_last(answers, self._scored)

    def _widened(self, answers: Answers) -> Bools:
        scored = np.zeros(answers.scores.shape, dtype=bool)
        scored[:, : len(self._columns)] = self._scored
        return scored

    def _adopt_answers(self, answers: Answers, scored: Bools) -> None:
        self.answers, self._scored = answers, scored
        for nick in answers.nicks[len(self._columns) :]:
            self._columns[nick] = len(self._columns)

    def _batch(
        self, memory: Memory, stage: Stage, writings: Sequence[Writing], taken: dict[Stage, Taken]
    ) -> tuple[Ints, Batch]:
        """The writings that all of the stage's inputs took, with what the stage needs for them."""
        sources = [taken[source] for source in self._inputs[stage]]
        rows, inputs = np.arange(len(writings)), [source.output for source in sources]
        if any(len(source.rows) < len(writings) for source in sources):
            for source in sources:
                rows = np.intersect1d(rows, source.rows)
            writings = [writings[row] for row in rows.tolist()]
            inputs = [source.output.take(np.searchsorted(source.rows, rows)) for source in sources]
        return rows, memory.batch(stage, writings, inputs)

    def _step(
        self, stage: Stage, batch: Batch, skips: list[Skip], carry_on: bool
    ) -> tuple[Ints, Output]:
        key, good = self._keys[stage], self._good
        earlier = (lambda: self._probe(stage, good)) if good else None
        try:
            kept, output, causes = isolate(stage, batch, earlier)
        except StageFailure as failure:
            if not carry_on:
                raise StageFailure(f"stage '{key}' fails: {failure}") from failure.__cause__
            kept, output = np.arange(0), Output()
            causes = dict.fromkeys(range(len(batch.writings)), str(failure))
        skips += [Skip(batch.writings[row].nick, key, cause) for row, cause in causes.items()]
        return kept, output

    def _probe(self, stage: Stage, good: Writing) -> Batch:
        """A writing that passed before, as the first of a new user."""
        blank, taken = Memory(self._keys, self._keys), dict[Stage, Taken]()
        for source in in_order(self._inputs[stage]):
            rows, batch = self._batch(blank, source, [good], taken)
            taken[source] = Taken(rows, batch, attempt(source, batch))
        return self._batch(blank, stage, [good], taken)[1]


def _rank_last(answers: Answers, scored: Bools) -> None:
    """Put the users whom a run has not scored below all whom it has, on that run's own scale."""
    if scored.all():
        return
    for scores, known in zip(answers.scores, scored, strict=True):
        lowest = scores[known].min() if known.any() else 1.0
        scores[~known] = max(lowest - max(1, abs(lowest) / 100), np.finfo(float).min)
