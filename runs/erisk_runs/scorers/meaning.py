"""Logistic regression on a writing's vector."""

from functools import partial

from pydantic import Field

from erisk_runs.linear.logistic import apply
from erisk_runs.linear.scorer import Learner, cross_fit, fit_writings
from erisk_runs.stage import Batch, Output, Stage, Step
from erisk_runs.training import Training


class Meaning(Learner):
    """How much a writing's vector is like those of users at risk."""

    encoder: Stage
    penalty: float = Field(1e-3, gt=0)

    def step(self, batch: Batch) -> Step:
        return Step(apply(self._arrays["model"], batch.inputs[0]))

    def fit(self, training: Training) -> Output:
        vectors = training.output(self.encoder)
        learn = partial(fit_writings, vectors, training, penalty=self.penalty)
        model, scores = cross_fit(learn, vectors, training)
        self._arrays = {"model": model}
        return scores
