"""Logistic regression on a writing's words."""

from functools import partial

import numpy as np
from pydantic import Field

from erisk_runs.encoders.tokens import Tokens
from erisk_runs.linear.logistic import apply
from erisk_runs.linear.scorer import Learner, cross_fit, fit_writings
from erisk_runs.linear.tfidf import rarity, tfidf
from erisk_runs.stage import Batch, Floats, Ints, Output, Reason, Step
from erisk_runs.training import Training
from erisk_runs.writing import Writing

PADDING = 0.3  # of the mean squared length of a writing's features
DESCRIPTION_WORTH = 6  # a description counts as much as this many positive users
WORDS_SHOWN = 10


class Words(Learner):
    """How much a writing's tokens are like those of users at risk.

    Weights are raised to the power `sharpness`, since a few words carry most of the signal and
    the small weights are mostly noise.
    """

    tokens: Tokens
    penalty: float = Field(2e-4, gt=0)
    sharpness: float = Field(1.4, ge=1, le=3)
    description: str = ""  # of the condition or its symptoms

    def step(self, batch: Batch) -> Step:
        return Step(apply(self._arrays["model"], self._features(batch.inputs[0])))

    def fit(self, training: Training) -> Output:
        counts = training.output(self.tokens)
        weights = rarity(counts) ** 2
        padding = PADDING * (weights[counts.indices] ** 2).sum(keepdims=True) / counts.shape[0]
        self._arrays = {"weights": weights, "padding": padding}
        features = self._features(counts)
        model, scores = cross_fit(partial(self._learn, features, training), features, training)
        self._arrays["model"] = model.astype(np.float32)
        heaviest = [n for n in np.argsort(-model[:-1])[:WORDS_SHOWN] if model[n] > 0]
        table = [{"word": self.tokens.vocabulary[n], "weight": float(model[n])} for n in heaviest]
        training.note(self, "the heaviest words", table)
        return scores

    def explain(self, batch: Batch) -> list[Reason]:
        row = self._features(batch.inputs[0])
        pulls, names = row.data * self._arrays["model"][row.indices], self.tokens.vocabulary
        heaviest = np.argsort(-np.abs(pulls))[:WORDS_SHOWN]
        return [Reason("word", names[row.indices[n]], float(pulls[n])) for n in heaviest]

    def _features(self, counts: Output) -> Output:
        return tfidf(counts, self._arrays["weights"], self._arrays["padding"].item())

    def _learn(self, features: Output, training: Training, rows: Ints) -> Floats:
        slopes = fit_writings(features, training, rows, self.penalty)[:-1]
        slopes = np.sign(slopes) * np.abs(slopes) ** self.sharpness
        described = self.tokens.step(Batch([Writing("", 0, text=self.description)])).output
        prior = self._features(described).toarray()[0]
        seen = features[rows]
        if spread := (seen @ prior).std():
            positives = training.positive[np.unique(training.owner[rows])].sum()
            slopes += prior * (seen @ slopes).std() / spread * DESCRIPTION_WORTH / positives
        return np.append(slopes, -(seen @ slopes).mean())
