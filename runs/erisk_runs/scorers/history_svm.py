"""A linear SVM on the TF-IDF of everything that a user has written so far."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from pydantic import Field, PrivateAttr
from scipy.sparse import csr_matrix, vstack

from erisk_runs.encoders.tokens import Tokens
from erisk_runs.linear.choice import choose
from erisk_runs.linear.logistic import apply
from erisk_runs.linear.scorer import Learner
from erisk_runs.linear.tfidf import rarity, tfidf
from erisk_runs.progress import track
from erisk_runs.stage import Batch, Bools, Floats, Ints, Output, Step
from erisk_runs.training import Training
from erisk_runs.writing import Writing

PREFIXES = (1, 3, 10, 30, 100)  # it learns from histories cut at these lengths, and from whole ones
COSTS = (0.01, 0.03, 0.1, 0.3, 1, 3)


class _Total(NamedTuple):
    """The token counts of a history, as one row of a CSR matrix."""

    length: int
    last: Writing
    tokens: Ints
    counts: Floats


class HistorySvm(Learner):
    """Its score is in log-odds. `cost` is the SVM's C."""

    tokens: Tokens
    cost: float | None = Field(None, gt=0)
    # Too big for a state, and only a short cut: the histories give the same totals again.
    _totals: dict[str, _Total] = PrivateAttr(default_factory=dict)

    @property
    def reads_histories(self) -> bool:
        return True

    def step(self, batch: Batch) -> Step:
        _, _, tokens, counts = zip(*map(self._before_last, batch.histories), strict=True)
        parts = np.concatenate(counts), np.concatenate(tokens), np.cumsum([0, *map(len, tokens)])
        totals = csr_matrix(parts, batch.inputs[0].shape) + batch.inputs[0]
        for row, history in enumerate(batch.histories):
            span = slice(*totals.indptr[row : row + 2])
            self._totals[history[-1].nick] = _Total(
                len(history), history[-1], totals.indices[span].copy(), totals.data[span].copy()
            )
        margins = apply(self._arrays["model"], tfidf(totals, self._arrays["rarity"]))
        return Step(apply(self._arrays["scale"], margins[:, None]))

    def fit(self, training: Training) -> Output:
        counts = training.output(self.tokens)
        prefixes, owners = _prefixes(counts, training)
        weights = rarity(prefixes)
        examples, labels = tfidf(prefixes, weights), training.positive[owners]
        costs = [self.cost] if self.cost else COSTS
        models = {}
        for fold in track(np.unique(training.fold), "folds"):
            seen = training.fold[owners] != fold
            models[fold] = np.column_stack([_svm(examples[seen], labels[seen], c) for c in costs])
        margins = np.empty((counts.shape[0], len(costs)))
        for users, rows, totals in _totals(counts, training):
            features = tfidf(totals, weights)
            for fold, model in models.items():
                held = training.fold[users] == fold
                margins[rows[held]] = apply(model, features[held])
        chosen = choose(self, [{"cost": cost} for cost in costs], margins, training)
        self.cost = chosen.settings["cost"]
        model = _svm(examples, labels, self.cost)
        self._arrays = {"rarity": weights, "model": model, "scale": chosen.scale}
        return chosen.log_odds

    def _before_last(self, history: Sequence[Writing]) -> _Total:
        known = self._totals.get(history[-1].nick)
        if known and known.length == len(history) - 1 and known.last is history[-2]:
            return known
        counts = self.tokens.step(Batch(history[:-1])).output
        total = csr_matrix(counts.sum(axis=0))
        return _Total(len(history) - 1, history[-1], total.indices, total.data)


def _svm(examples: Output, labels: Bools, cost: float) -> Floats:
    from sklearn.svm import LinearSVC

    svm = LinearSVC(C=cost, class_weight="balanced", random_state=0).fit(examples, labels)
    return np.append(svm.coef_, svm.intercept_).astype(np.float32)


def _totals(counts: Output, training: Training) -> Iterator[tuple[Ints, Ints, Output]]:
    """For each round, the users who write, their rows, and the counts of their histories."""
    before: Ints = np.arange(len(training.lengths))
    totals = csr_matrix((len(before), counts.shape[1]), dtype=counts.dtype)
    for users, rows in track(training.rounds, "histories"):
        totals, before = totals[np.searchsorted(before, users)] + counts[rows], users
        yield users, rows, totals


def _prefixes(counts: Output, training: Training) -> tuple[Output, Ints]:
    """The counts of the histories to learn from, and whose they are."""
    parts, owners = [], []
    for length, (users, _, totals) in enumerate(_totals(counts, training), 1):
        taken = (training.lengths[users] == length) | (length in PREFIXES)
        parts.append(totals[taken])
        owners.append(users[taken])
    return vstack(parts, format="csr"), np.concatenate(owners)
