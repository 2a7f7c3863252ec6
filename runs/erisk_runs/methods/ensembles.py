"""Joining scorers by their mean, and runs by their votes. A learned stack is in `own.learner`."""

from typing import Self

import numpy as np
from pydantic import Field, InstanceOf, NonNegativeFloat, model_validator

from erisk_runs.core.output import Gives, Output
from erisk_runs.core.runs import Run
from erisk_runs.core.stage import Batch, Scorer, Stage


class Mean(Stage):
    """The mean of some scorers' scores, which should be on one scale."""

    gives = Gives.SCORES

    scorers: list[Scorer] = Field(min_length=1)
    weights: list[NonNegativeFloat] | None = None

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.weights is not None and (
            len(self.weights) != len(self.scorers) or not any(self.weights)
        ):
            raise ValueError("'weights' needs a number for each scorer, and one above 0")
        return self

    def step(self, batch: Batch) -> Output:
        return Output(np.average([given.scores for given in batch.inputs], 0, self.weights))


class Votes(Stage):
    """The share of some earlier runs that have alerted on the user so far."""

    gives = Gives.SCORES

    runs: list[InstanceOf[Run]] = Field(min_length=1)

    @property
    def inputs(self) -> list[Stage]:
        return [run.policy for run in self.runs]

    @property
    def stateful(self) -> bool:
        return True

    def step(self, batch: Batch) -> Output:
        before = np.array([state or [False] * len(self.runs) for state in batch.states])
        alerted = before | np.column_stack([given.alerts for given in batch.inputs])
        return Output(alerted.mean(axis=1), states=alerted.tolist())
