"""Logistic regression on a writing's vector."""

from pydantic import Field

from erisk_runs.linear.logistic import apply, balanced, fit_logistic
from erisk_runs.linear.scorer import LinearScorer
from erisk_runs.stage import Batch, Floats, Ints, Output, Stage, Step
from erisk_runs.training import Training


class Meaning(LinearScorer):
    encoder: Stage
    penalty: float = Field(1e-3, gt=0)

    def step(self, batch: Batch) -> Step:
        return Step(apply(self._arrays["model"], batch.inputs[0]))

    def fit(self, training: Training) -> Output:
        model, scores = self.cross_fit(training.output(self.encoder), training)
        self._arrays = {"model": model}
        return scores

    def learn(self, features: Output, training: Training, rows: Ints) -> Floats:
        labels = training.positive[training.owner[rows]]
        return fit_logistic(features[rows], labels, balanced(training, rows), self.penalty)
