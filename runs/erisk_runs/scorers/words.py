"""A weight for each word."""

import string
from collections import defaultdict
from functools import partial

import numpy as np
from pydantic import Field

from erisk_runs.encoders.tokens import Tokens
from erisk_runs.linear.logistic import apply
from erisk_runs.linear.markers import markers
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

    Two sets of weights have an equal say: a logistic regression's, and those of `markers`. The
    first are raised to the power `sharpness`, since the small ones are mostly noise.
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
        names = (self.tokens.vocabulary[n].replace("##", "-").lstrip("▁Ġ") for n in heaviest)
        table = [
            {"word": w, "weight": float(model[n])} for w, n in zip(names, heaviest, strict=True)
        ]
        training.note(self, "the heaviest words", table)
        return scores

    def explain(self, batch: Batch) -> list[Reason]:
        """Whole words, each with its share of the pull of its tokens."""
        counts, words = batch.inputs[0], batch.writings[0].content.split()
        each = self._features(counts).multiply(counts.power(-1)).toarray()[0]
        pulls: dict[str, float] = defaultdict(float)
        for word, pull in zip(
            words, self._counts(words) @ (each * self._arrays["model"][:-1]), strict=True
        ):
            pulls[word.lower().strip(string.punctuation) or word] += float(pull)
        heaviest = sorted(pulls, key=lambda word: -abs(pulls[word]))[:WORDS_SHOWN]
        return [Reason("word", word, pulls[word]) for word in heaviest]

    def _counts(self, texts: list[str]) -> Output:
        return self.tokens.step(Batch([Writing("", 0, text=text) for text in texts])).output

    def _features(self, counts: Output) -> Output:
        return tfidf(counts, self._arrays["weights"], self._arrays["padding"].item())

    def _learn(self, features: Output, training: Training, rows: Ints) -> Floats:
        seen = features[rows]

        def scaled(slopes: Floats) -> Floats:
            return slopes / spread if (spread := (seen @ slopes).std()) else 0 * slopes

        fitted = fit_writings(features, training, rows, self.penalty)[:-1]
        slopes = scaled(np.sign(fitted) * np.abs(fitted) ** self.sharpness)
        slopes = scaled(slopes + scaled(markers(features, training, rows)))
        prior = self._features(self._counts([self.description])).toarray()[0]
        positives = training.positive[np.unique(training.owner[rows])].sum()
        slopes += scaled(prior) * DESCRIPTION_WORTH / positives
        return np.append(slopes, -(seen @ slopes).mean())
