"""Koltcov et al.'s first stage: only relevant writings reach a scorer."""

from collections.abc import Callable
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import field_validator

from erisk_runs.core.folds import Training
from erisk_runs.core.output import Gives, Output
from erisk_runs.core.recovery import checked
from erisk_runs.core.stage import Batch, Reason, Scorer, Stage, in_order
from erisk_runs.core.stepping import fit
from erisk_runs.support.arrays import Bools
from erisk_runs.support.errors import InputError


class Filter(Stage):
    """`scorer` learns from, and scores, only the writings that `by` gives at least `threshold`.

    Any other writing scores `otherwise`, or keeps its user's score if the scorer remembers.
    """

    gives = Gives.SCORES

    scorer: Scorer
    by: Scorer
    threshold: float = 0.5
    otherwise: float | None = None  # the lowest held-out score if the scorer is trained, else 0

    @field_validator("scorer")
    @classmethod
    def _own_copy(cls, scorer: Stage) -> Stage:
        """A run that names the same scorer without the filter must learn from all writings."""
        if scorer.recalled:
            raise ValueError("cannot ask for `past` outputs behind a filter")
        return scorer.unfitted_copy()

    def settings(self, locate: Callable[[Path], str]) -> dict[str, Any]:
        return super().settings(locate) | {"scorer": self.scorer.settings(locate)}

    @property
    def inputs(self) -> list[Stage]:
        """The scorer is not one, nor what it implies: the filter steps them."""
        return [self.by, *(s for s in self.scorer.inputs if s not in self.scorer.implied)]

    @property
    def stateful(self) -> bool:
        return any(stage.remembers for stage in (self.scorer, *self.scorer.implied))

    @property
    def reads_histories(self) -> bool:
        return any(stage.reads_histories for stage in (self.scorer, *self.scorer.implied))

    @property
    def needs_training(self) -> bool:
        return self.scorer.needs_training

    @property
    def tolerance(self) -> float:
        return self.scorer.tolerance

    def step(self, batch: Batch) -> Output:
        """A state is the last score, the scorer's state and the relevant places of the history."""
        start: list[Any] = [self.otherwise or 0.0, None, []]
        states = [state or start for state in batch.states or [None] * len(batch.writings)]
        if len(rows := np.flatnonzero(self._relevant(batch.inputs[0]))):
            behind = self._behind(replace(batch, states=states).take(rows))
            output = checked(self.scorer, self.scorer.step(self.scorer.as_read(behind)), len(rows))
            scores, inner = output.scores.tolist(), output.states or [None] * len(rows)
            for row, score, state in zip(rows.tolist(), scores, inner, strict=True):
                place = [len(batch.histories[row]) - 1] if self.reads_histories else []
                states[row] = [score, state, states[row][2] + place]
        elif batch.probe:  # or an outage of the scorer would be taken for bad writings
            self.scorer.step(self.scorer.as_read(self._behind(replace(batch, states=states))))
        return Output(
            np.array([state[0] for state in states]), states=states if self.stateful else ()
        )

    def fit(self, training: Training) -> Output:
        relevant = self._relevant(training.outputs[self.by])
        found = fit(self.scorer, self._narrowed(training, relevant)).scores
        training.note(self, "writings", [{"relevant": len(found), "all": len(relevant)}])
        self.otherwise = float(found.min()) if self.otherwise is None else self.otherwise
        before = np.cumsum(relevant)  # relevant rows so far
        scored = relevant
        if self.stateful:
            scored = before > (before - relevant)[training.starts[training.owner]]
        return Output(np.where(scored, found[before - 1], self.otherwise))

    def check_storable(self) -> None:
        self.scorer.check_storable()

    def save(self, folder: Path) -> None:
        self.scorer.save(folder)

    def load(self, folder: Path) -> None:
        self.scorer.load(folder)

    def sources(self) -> list[Path]:
        return self.scorer.sources()

    @property
    def loaded_sources(self) -> str:
        return self.scorer.loaded_sources

    def explain(self, batch: Batch) -> list[Reason]:
        return (
            self.scorer.explain(self._behind(batch)) if self._relevant(batch.inputs[0])[0] else []
        )

    def close(self) -> None:
        self.scorer.close()

    def _relevant(self, output: Output) -> Bools:
        return output.scores >= self.threshold

    def _behind(self, batch: Batch) -> Batch:
        """Relevant writings as the scorer gets them."""
        states = [state or [0.0, None, []] for state in batch.states]
        histories = [
            [*(history[place] for place in state[2]), history[-1]]
            for history, state in zip(batch.histories, states, strict=False)
        ]
        inner = [state[1] for state in states]
        behind = replace(batch, inputs=(), states=inner, histories=histories)
        implied = [stage.step(stage.as_read(behind)) for stage in self.scorer.implied]
        return replace(behind, inputs=[*batch.inputs[1:], *implied])

    def _narrowed(self, training: Training, relevant: Bools) -> Training:
        """The same users in the same folds, with their relevant writings alone."""
        kept = np.split(relevant, training.starts[1:])
        users = [
            replace(user, writings=tuple(compress(user.writings, flags)))
            for user, flags in zip(training.served, kept, strict=True)
        ]
        try:
            narrow = Training(users, seed=training.seed, to_store=training.to_store)
        except InputError as error:
            raise InputError(f"behind the filter, {error}; lower its 'threshold'") from None
        narrow.fold = training.fold[np.unique(training.owner[relevant])]
        narrow.findings, rows = training.findings, np.flatnonzero(relevant)
        narrow.outputs = {s: training.outputs[s].take(rows) for s in in_order(self.inputs[1:])}
        return narrow
