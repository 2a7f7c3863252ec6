"""The log-odds that a user is at risk, from what their whole history is about.

A regression tells users apart by their mean vectors. It is linear, so the score of a history is
the mean of its writings' scores, and a user's state is two numbers.
"""

from functools import partial

import numpy as np
from pydantic import Field
from scipy.sparse import csr_matrix

from erisk_runs.core.folds import Training
from erisk_runs.core.output import Output
from erisk_runs.core.stage import Batch, Reason, Stage
from erisk_runs.methods.linear import (
    Arrays,
    Linear,
    apply,
    cross_fit,
    fit_scale,
    rarity,
    tfidf,
)
from erisk_runs.methods.tokens import Tokens
from erisk_runs.methods.words import padding_for, word_reasons
from erisk_runs.support.arrays import Bools, Floats, Ints, Matrix, as_table, is_dense

ORDINARY = 3  # writings that every history starts from
HALF_KNOWN = 10  # writings at which a user weighs a half in training
START = [0.0, 0.0]  # a state: writings seen, and the sum of their scores


class History(Linear):
    """Each source has a regression of its own, and an equal say. A blank text says nothing.

    Counts of tokens are read as TF-IDF, and their weights are raised to the power `sharpness`.
    """

    of: list[Stage] = Field(min_length=1)
    penalty: float = Field(1, gt=0)  # in units of the variance between users
    sharpness: float = Field(2, ge=1, le=3)

    @property
    def stateful(self) -> bool:
        return True

    def step(self, batch: Batch) -> Output:
        sums = as_table([state or START for state in batch.states])
        sums[:, 0] += 1
        sums[:, 1] += sum(self._says(batch))
        means = sums[:, 1:] / (sums[:, :1] + ORDINARY)
        return Output(apply(self._arrays["scale"], means), states=sums.tolist())

    def fit(self, training: Training) -> Output:
        self._arrays = {}
        for source in self.of:
            source.require_one_space()
        given = [training.outputs[source].features for source in self.of]
        for n, counts in enumerate(given):
            if isinstance(self.of[n], Tokens):
                weights = self._arrays[f"rarity{n}"] = rarity(counts)
                self._arrays[f"padding{n}"] = padding_for(counts, weights)
        features = [self._features(n, vectors) for n, vectors in enumerate(given)]
        sources = [(part, _user_means(part, training)) for part in features]

        def learn(rows: Ints) -> list[Floats]:
            return [self._learn(*source, training, rows) for source in sources]

        def scores(rows: Ints) -> Floats:
            return np.sum([*map(_say, learn(rows), features, strict=True)], axis=0, dtype=float)

        # The scale is learnt from held-out scores, since a regression knows its own users too well.
        held_out = training.held_out(lambda fold: Output(scores(fold.seen)[fold.held])).scores
        sums = np.concatenate([history.cumsum() for history in training.by_user(held_out)])
        means = (sums / (training.position + 1 + ORDINARY))[:, None]
        models: Arrays = {f"model{n}": model for n, model in enumerate(learn(training.rows))}
        scale, log_odds = cross_fit(partial(fit_scale, means, training), means, training)
        self._arrays |= models | {"scale": scale}
        return log_odds

    def explain(self, batch: Batch) -> list[Reason]:
        """How much each part of the thread weighed, and the words of the context."""
        reasons = []
        for n, (source, say) in enumerate(zip(self.of, self._says(batch), strict=True)):
            if isinstance(source, Tokens) and say[0]:
                own = source.reads == "own"
                reasons.append(Reason("part", "own words" if own else source.reads, float(say[0])))
                if not own:
                    counts, model = batch.inputs[n].vectors, self._arrays[f"model{n}"]
                    features = self._features(n, counts)
                    reasons += word_reasons(source, batch, counts, features, model)
        return reasons

    def _says(self, batch: Batch) -> list[Floats]:
        return [
            _say(self._arrays[f"model{n}"], self._features(n, given.features))
            for n, given in enumerate(batch.inputs)
        ]

    def _features(self, n: int, vectors: Matrix) -> Matrix:
        if not isinstance(self.of[n], Tokens) or not vectors.nnz:
            return vectors
        return tfidf(vectors, self._arrays[f"rarity{n}"], self._arrays[f"padding{n}"].item())

    def _learn(self, features: Matrix, means: Matrix, training: Training, rows: Ints) -> Floats:
        """A model whose scores have mean 0 and spread 1 on those of the rows that are not blank."""
        rows, silent = rows[_filled(features)[rows]], np.zeros(features.shape[1] + 1, np.float32)
        users, lengths = np.unique(training.owner[rows], return_counts=True)
        if len(np.unique(training.positive[users])) < 2:
            return silent
        weights = lengths / (lengths + HALF_KNOWN)
        slopes = _ridge(means[users], training.positive[users], weights, self.penalty)
        if not is_dense(features):
            slopes = np.sign(slopes) * np.abs(slopes) ** self.sharpness
        scores = (features @ slopes)[rows]
        if scores.std() <= 1e-6 * np.abs(scores).max():  # all alike, but for rounding
            return silent
        return np.asarray(np.append(slopes, -scores.mean()) / scores.std(), np.float32)


def _filled(features: Matrix) -> Bools:
    return np.asarray(features.any(axis=1) if is_dense(features) else np.diff(features.indptr) > 0)


def _say(model: Floats, features: Matrix) -> Floats:
    return apply(model, features) * _filled(features)


def _user_means(features: Matrix, training: Training) -> Matrix:
    filled = np.bincount(training.owner, _filled(features))
    shares = (1 / np.maximum(filled, 1))[training.owner].astype(np.float32)
    return csr_matrix((shares, (training.owner, training.rows))) @ features


def _ridge(features: Matrix, labels: Bools, weights: Floats, penalty: float) -> Floats:
    """Weighted least squares on centred features, without making sparse ones dense."""
    from scipy.sparse.linalg import LinearOperator, lsqr

    shares = weights / weights.sum()
    centre, roots = features.T @ shares, np.sqrt(shares * len(shares))
    squares = features**2 if is_dense(features) else features.power(2)
    variance = max((squares.T @ shares).sum() - centre @ centre, 1e-9)
    centred = LinearOperator(
        features.shape,
        matvec=lambda slopes: roots * (features @ slopes - centre @ slopes),
        rmatvec=lambda errors: features.T @ (roots * errors) - centre * (roots @ errors),
    )
    targets = roots * (labels - shares @ labels)
    return np.asarray(lsqr(centred, targets, damp=np.sqrt(penalty * variance))[0])
