"""The log-odds that a user is at risk, from the evidence of all their writings so far."""

import numpy as np
from pydantic import Field

from erisk_runs.linear.logistic import apply, fit_logistic
from erisk_runs.linear.scorer import LinearScorer
from erisk_runs.stage import Batch, Floats, Ints, Output, Stage, Step, scores_of
from erisk_runs.training import Training


class Evidence(LinearScorer):
    scorers: list[Stage] = Field(min_length=1)

    @property
    def stateful(self) -> bool:
        return True

    def step(self, batch: Batch) -> Step:
        sums = np.array([state or [0.0] * 3 for state in batch.states]) + self._terms(batch.inputs)
        return Step(apply(self._arrays["model"], _features(sums)), sums.tolist())

    def fit(self, training: Training) -> Output:
        outputs = [training.output(scorer) for scorer in self.scorers]
        scores = np.column_stack([scores_of(output) for output in outputs])
        self._arrays = {"centre": scores.mean(axis=0), "spread": scores.std(axis=0) + 1e-9}
        sums = np.concatenate([h.cumsum(axis=0) for h in training.by_user(self._terms(outputs))])
        self._arrays["model"], held_out = self.cross_fit(_features(sums), training)
        return held_out

    def learn(self, features: Output, training: Training, rows: Ints) -> Floats:
        labels = training.positive[training.owner[rows]]
        return fit_logistic(features[rows], labels, 1 / (training.position[rows] + 3), 0.1, 100)

    def _terms(self, outputs: Output) -> Floats:
        scores = np.column_stack([scores_of(output) for output in outputs])
        z = ((scores - self._arrays["centre"]) / self._arrays["spread"]).mean(axis=1)
        return np.column_stack([np.ones(len(z)), z, 4 * np.tanh(np.logaddexp(0, 2 * z - 4) / 4)])


def _features(sums: Floats) -> Floats:
    seen = sums[:, :1]
    return np.hstack([sums / (seen + 5), sums / (seen + 50)])
