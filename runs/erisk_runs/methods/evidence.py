"""The log-odds that a user is at risk, from the evidence of all their writings so far.

Users at risk mostly write like anybody else, and now and then something telling. So the scorers'
joint score is turned into the odds that a writing is telling, and what counts is how often a
user's writings are.
"""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from erisk_runs.core.folds import Training
from erisk_runs.core.output import Output
from erisk_runs.core.stage import Batch, Scorer
from erisk_runs.methods.linear import (
    Arrays,
    Linear,
    apply,
    as_histories,
    as_writings,
    fit_logistic,
    log_loss,
    sigmoid,
)
from erisk_runs.support.arrays import Bools, Floats, Ints, as_table

SURE = 3  # log-odds at which a writing counts as half a sure sign
MOST_HINT = 4  # no single writing's hint counts for more
FEW, MANY = 5, 50  # ordinary writings that a user's rates start from
RECENT = 30  # writings
START = [0.0] * 4  # a state: writings seen, and the sums of hints, signs and recent signs
FEATURES = ("hints", "signs, in a few writings", "signs, in many writings", "recent signs")


class Evidence(Linear):
    scorers: list[Scorer] = Field(min_length=1)

    @property
    def stateful(self) -> bool:
        return True

    def step(self, batch: Batch) -> Output:
        arrays, sums = self._arrays, as_table([state or START for state in batch.states])
        sums = _add(sums, _terms(_table(batch.inputs), arrays) - arrays["usual"])
        return Output(apply(arrays["model"], _features(sums)), states=sums.tolist())

    def fit(self, training: Training) -> Output:
        scores = _table([training.outputs[scorer] for scorer in self.scorers])
        held_out = training.held_out(lambda f: Output(_learn(scores, training, f.seen)[1][f.held]))
        self._arrays, _ = _learn(scores, training, training.rows)
        pulls = zip(FEATURES, self._arrays["pulls"].tolist(), strict=True)
        table = [{"evidence": name, "weight": pull} for name, pull in pulls]
        training.note(self, "log-odds for each standard deviation", table)
        return held_out


def _table(outputs: Sequence[Output]) -> Floats:
    return np.column_stack([output.scores for output in outputs])


def _terms(scores: Floats, arrays: Arrays) -> Floats:
    """Each writing's hint, which starts low on the scale, and its sign, which starts high."""
    telling = apply(arrays["telling"], scores)
    hint = MOST_HINT * np.tanh(np.logaddexp(0, telling) / MOST_HINT)
    return np.column_stack([hint, sigmoid(telling - SURE)])


def _add(sums: Floats, terms: Floats) -> Floats:
    added = np.column_stack([np.ones(len(terms)), terms, terms[:, 1]])
    return np.asarray(sums * [1, 1, 1, 1 - 1 / RECENT] + added)


def _features(sums: Floats) -> Floats:
    seen, hints, signs, recent = sums.T
    return np.column_stack(
        [hints / (seen + FEW), signs / (seen + FEW), signs / (seen + MANY), recent]
    )


def _learn(scores: Floats, training: Training, rows: Ints) -> tuple[Arrays, Floats]:
    """What these rows teach, and the log-odds that it gives after every row of the cohort."""
    arrays = {"telling": _telling(scores[rows], *as_writings(training, rows))}
    terms = _terms(scores, arrays)
    arrays["usual"] = terms[rows].mean(axis=0)
    terms -= arrays["usual"]
    sums, trail = np.tile(START, (len(training.lengths), 1)), np.empty((len(terms), len(START)))
    for users, written in training.rounds:
        trail[written] = sums[users] = _add(sums[users], terms[written])
    features, (labels, weights) = _features(trail), as_histories(training, rows)
    spread = _nonzero(np.sqrt(np.average(features[rows] ** 2, axis=0, weights=weights)))
    model = fit_logistic(features[rows] / spread, labels, weights, penalty=1, rising=True)
    arrays |= {"pulls": model[:-1], "model": model / np.append(spread, 1)}
    return arrays, apply(arrays["model"], features)


def _telling(scores: Floats, labels: Bools, weights: Floats) -> Floats:
    """A model of the log-odds that a writing is telling, in which all scorers have an equal say.

    The odds that its author is at risk are those of an ordinary writing, plus a part that grows
    exponentially with the score. That part over the first is the odds that it is telling.
    """
    from scipy.optimize import minimize

    says = 1 / _nonzero(scores.std(axis=0))
    says /= _nonzero((scores @ says).std())
    centre = (scores @ says).mean()
    # Writings of one class and nearly one score are fitted as one.
    steps = np.round((scores @ says - centre) * 10).astype(int)
    groups, group = np.unique(2 * steps + labels, return_inverse=True)
    levels, labels = groups // 2 / 10, groups % 2 == 1
    weights = np.bincount(group, weights).astype(float)

    def loss(guess: Floats) -> float:
        slope, shift, ordinary = guess
        return log_loss(ordinary + np.logaddexp(0, slope * levels + shift), labels, weights)

    bounds = [(0.5, 4), (-10, 5), (-1.5, 0)]
    slope, shift, _ = minimize(loss, [1.5, -3, -0.2], bounds=bounds, tol=1e-10).x
    return np.append(slope * says, shift - slope * centre)


def _nonzero(spread: Floats) -> Floats:
    return np.where(spread > 1e-9, spread, 1)
