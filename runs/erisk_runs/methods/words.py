"""A weight for each word."""

import string
from collections import defaultdict
from functools import partial

import numpy as np
from pydantic import Field
from scipy.sparse import csr_matrix

from erisk_runs.core.folds import Cohort, Training
from erisk_runs.core.output import Output
from erisk_runs.core.stage import Batch, Reason
from erisk_runs.methods.linear import (
    Linear,
    apply,
    cross_fit,
    fit_writings,
    rarity,
    sigmoid,
    tfidf,
)
from erisk_runs.methods.tokens import Tokens
from erisk_runs.support.arrays import Floats, Ints, Matrix

PADDING = 0.3  # of the mean squared length of a writing's features
WORDS_SHOWN = 10
BEYOND_CHANCE = 2.8  # standard deviations at which a token gets half its weight
PRIOR_USES = 2


class Words(Linear):
    """How much a writing's tokens are like those of users at risk.

    Two sets of weights have an equal say: a logistic regression's, and those of `markers`. The
    first are raised to the power `sharpness`, since the small ones are mostly noise.
    """

    tokens: Tokens
    penalty: float = Field(2e-4, gt=0)
    sharpness: float = Field(1.4, ge=1, le=3)
    description: str = ""  # of the condition or its symptoms

    def step(self, batch: Batch) -> Output:
        return Output(apply(self._arrays["model"], self._features(batch.inputs[0].vectors)))

    def fit(self, training: Training) -> Output:
        counts = training.outputs[self.tokens].vectors
        weights = rarity(counts) ** 2
        self._arrays = {"weights": weights, "padding": padding_for(counts, weights)}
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
        counts = batch.inputs[0].vectors
        features, model = self._features(counts), self._arrays["model"]
        return word_reasons(self.tokens, batch, counts, features, model)

    def _features(self, counts: Matrix) -> Matrix:
        return tfidf(counts, self._arrays["weights"], self._arrays["padding"].item())

    def _learn(self, features: Matrix, training: Training, rows: Ints) -> Floats:
        seen = features[rows]

        def scaled(slopes: Floats) -> Floats:
            return slopes / spread if (spread := (seen @ slopes).std()) else 0 * slopes

        fitted = fit_writings(features, training, rows, self.penalty)[:-1]
        slopes = scaled(np.sign(fitted) * np.abs(fitted) ** self.sharpness)
        slopes = scaled(slopes + scaled(markers(features, training, rows)))
        prior = self._features(self.tokens.count([self.description])).toarray()[0]
        positives = training.positive[np.unique(training.owner[rows])].sum()
        slopes += scaled(prior) / positives  # with more, a passing mention would raise an alert
        return np.append(slopes, -(seen @ slopes).mean())


def padding_for(counts: Matrix, weights: Floats) -> Floats:
    return np.asarray(PADDING * (weights[counts.indices] ** 2).sum(keepdims=True) / counts.shape[0])


def word_reasons(
    tokens: Tokens, batch: Batch, counts: Matrix, features: Matrix, model: Floats
) -> list[Reason]:
    """The weightiest whole words of one writing, each with its share of the pull of its tokens."""
    words = tokens.as_read(batch).writings[0].content.split()
    each = features.multiply(counts.power(-1)).toarray()[0]
    pulls: dict[str, float] = defaultdict(float)
    for word, pull in zip(words, tokens.count(words) @ (each * model[:-1]), strict=True):
        pulls[word.lower().strip(string.punctuation) or word] += float(pull)
    kind = "word" if tokens.reads == "own" else "context word"
    heaviest = sorted(pulls, key=lambda word: -abs(pulls[word]))[:WORDS_SHOWN]
    return [Reason(kind, word, pulls[word]) for word in heaviest]


def markers(counts: Matrix, cohort: Cohort, rows: Ints) -> Floats:
    """Each token's log ratio of use between the classes, or next to 0 if that may be chance.

    A user counts as the fourth root of their writings with the token, which damps habits.
    """
    places = cohort.owner[rows], rows
    authors = csr_matrix((np.ones(len(rows)), places), (len(cohort.lengths), counts.shape[0]))
    uses = (authors @ counts.sign()).power(0.25)
    at_risk, all_uses = uses.T @ cohort.positive, uses.T @ np.ones(len(cohort.positive))
    usual = (at_risk.sum() + 1) / (all_uses.sum() + 2)
    total = all_uses + PRIOR_USES
    share = (at_risk + PRIOR_USES * usual) / total
    deviations = np.abs(share - usual) * np.sqrt(total / (usual * (1 - usual)))
    ratio = share / (1 - share) * (1 - usual) / usual
    return np.asarray(np.log(ratio) * sigmoid(2 * (deviations - BEYOND_CHANCE)))
