"""What linear scorers share, and the plainest one. A model is its coefficients and intercept."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from pydantic import Field
from safetensors.numpy import load_file, save_file

from erisk_runs.core.folds import Cohort, Fold, Training
from erisk_runs.core.output import Gives, Output
from erisk_runs.core.stage import Batch, Encoder, Stage
from erisk_runs.support.arrays import Bools, Floats, Ints, Matrix

PENALTY = 1e-3  # of a regression on unit vectors

Arrays = dict[str, Floats]


def fit_logistic(
    features: Matrix, labels: Bools, weights: Floats, penalty: float, *, rising: bool = False
) -> Floats:
    """Minimise the log loss plus an L2 penalty. `rising` keeps every coefficient above zero."""
    from scipy.optimize import minimize
    from threadpoolctl import threadpool_limits

    def loss(model: Floats) -> tuple[float, Floats]:
        logits, slopes = apply(model, features), model[:-1]
        errors = (weights * (sigmoid(logits) - labels)).astype(features.dtype)
        gradient = np.append(features.T @ errors + penalty * slopes, errors.sum())
        return log_loss(logits, labels, weights) + penalty / 2 * float(slopes @ slopes), gradient

    width = features.shape[1]
    bounds = [(1e-3, None)] * width + [(None, None)] if rising else None
    options = {"maxiter": 50, "ftol": 1e-7}
    start = np.zeros(width + 1)
    with threadpool_limits(1, "blas"):  # numpy's and scipy's idle threads spin against each other
        found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return np.asarray(found.x)


def apply(model: Floats, features: Matrix) -> Floats:
    return np.asarray(features @ model[:-1].astype(features.dtype, copy=False) + model[-1])


def log_loss(logits: Floats, labels: Bools, weights: Floats) -> float:
    return float(weights @ (np.logaddexp(0, logits) - labels * logits))


def sigmoid(logits: Floats) -> Floats:
    return np.asarray((1 + np.tanh(logits / 2)) / 2)


def as_writings(cohort: Cohort, rows: Ints) -> tuple[Bools, Floats]:
    """Each class weighs a half, and a history as much as the square root of its length."""
    owners = cohort.owner[rows]
    labels, weights = cohort.positive[owners], cohort.lengths[owners] ** -0.5
    return labels, weights / np.where(labels, weights[labels].sum(), weights[~labels].sum()) / 2


def as_histories(cohort: Cohort, rows: Ints) -> tuple[Bools, Floats]:
    """A row stands for its history so far. Each doubling of a history weighs about a half."""
    return cohort.positive[cohort.owner[rows]], 0.7 / (cohort.position[rows] + 4)


def rarity(counts: Matrix) -> Floats:
    """Each token's smoothed inverse document frequency."""
    documents = np.bincount(counts.indices, minlength=counts.shape[1])
    return np.asarray(1 + np.log((1 + counts.shape[0]) / (1 + documents)), dtype=np.float32)


def tfidf(counts: Matrix, weights: Floats, padding: float = 0) -> Matrix:
    """Each row over its length. `padding` adds to the squared length, so short texts count less."""
    values = (1 + np.log(counts.data)) * weights[counts.indices]
    sizes = np.diff(counts.indptr)
    squares = np.add.reduceat(values**2, counts.indptr[:-1][sizes > 0])
    values /= np.repeat(np.sqrt(squares + padding), sizes[sizes > 0])
    return type(counts)((values, counts.indices, counts.indptr), counts.shape)


class Linear(Stage):
    """A scorer that learns a few arrays."""

    gives = Gives.SCORES
    _arrays: Arrays

    @property
    def needs_training(self) -> bool:
        return True

    def save(self, folder: Path) -> None:
        arrays = {name: np.ascontiguousarray(array) for name, array in self._arrays.items()}
        save_file(arrays, folder / "arrays.safetensors")

    def load(self, folder: Path) -> None:
        self._arrays = load_file(folder / "arrays.safetensors")


def fit_writings(features: Matrix, training: Training, rows: Ints, penalty: float) -> Floats:
    """A model that tells these rows' writings apart by their authors' labels."""
    return fit_logistic(features[rows], *as_writings(training, rows), penalty)


def fit_scale(scores: Floats, training: Training, rows: Ints) -> Floats:
    """The logistic model from a column of histories' scores to log-odds."""
    spread = scores[rows].std() or 1
    model = fit_logistic(scores[rows] / spread, *as_histories(training, rows), 1, rising=True)
    return np.asarray(model / [spread, 1])


def cross_fit(
    learn: Callable[[Ints], Floats], features: Matrix, training: Training
) -> tuple[Floats, Output]:
    """The model learnt from all rows, and each row's score by a model that never met its user."""
    scores = training.held_out(
        lambda fold: Output(apply(learn(fold.seen), features[fold.held]).astype(float))
    )
    return learn(training.rows), scores


class Meaning(Linear):
    """How much a writing's vector is like those of users at risk."""

    encoder: Encoder
    penalty: float = Field(PENALTY, gt=0)

    def step(self, batch: Batch) -> Output:
        return Output(apply(self._arrays["model"], batch.inputs[0].features))

    def fit(self, training: Training) -> Output:
        def attempt(fold: Fold) -> Output:
            vectors = self.encoder.output_for(training, fold.number).features
            model = fit_writings(vectors, training, fold.seen, self.penalty)
            return Output(apply(model, vectors[fold.held]).astype(float))

        vectors = self.encoder.output_for(training, None).features
        self._arrays = {"model": fit_writings(vectors, training, training.rows, self.penalty)}
        return training.held_out(attempt)
