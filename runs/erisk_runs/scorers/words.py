"""Logistic regression on a writing's words."""

import numpy as np
from pydantic import Field

from erisk_runs.encoders.tokens import Tokens
from erisk_runs.linear.logistic import apply, balanced, fit_logistic
from erisk_runs.linear.scorer import LinearScorer
from erisk_runs.linear.tfidf import rarity, tfidf
from erisk_runs.stage import Batch, Floats, Ints, Output, Reason, Step
from erisk_runs.training import Training


class Words(LinearScorer):
    tokens: Tokens
    penalty: float = Field(3e-4, gt=0)

    def step(self, batch: Batch) -> Step:
        return Step(apply(self._arrays["model"], self._features(batch.inputs[0])))

    def fit(self, training: Training) -> Output:
        counts = training.output(self.tokens)
        self._arrays = {"rarity": rarity(counts) ** 2}
        self._arrays["model"], scores = self.cross_fit(self._features(counts), training)
        return scores

    def learn(self, features: Output, training: Training, rows: Ints) -> Floats:
        labels = training.positive[training.owner[rows]]
        return fit_logistic(features[rows], labels, balanced(training, rows), self.penalty)

    def explain(self, batch: Batch) -> list[Reason]:
        row = self._features(batch.inputs[0])
        pulls, names = row.data * self._arrays["model"][row.indices], self.tokens.vocabulary
        heaviest = np.argsort(-np.abs(pulls))[:10]
        return [Reason("word", names[row.indices[n]], float(pulls[n])) for n in heaviest]

    def _features(self, counts: Output) -> Output:
        return tfidf(counts, self._arrays["rarity"])
