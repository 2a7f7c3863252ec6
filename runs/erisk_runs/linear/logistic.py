"""Logistic regression on dense or sparse rows."""

import numpy as np

from erisk_runs.cohort import Cohort
from erisk_runs.stage import Bools, Floats, Ints, Output


def fit_logistic(
    features: Output, labels: Bools, weights: Floats, penalty: float, steps: int = 30
) -> Floats:
    """The coefficients, then the intercept, that minimise the log loss plus an L2 penalty."""
    from scipy.optimize import minimize
    from scipy.special import expit

    def loss(model: Floats) -> tuple[float, Floats]:
        logits, slopes = apply(model, features), model[:-1]
        errors = (weights * (expit(logits) - labels)).astype(features.dtype)
        value = weights @ (np.logaddexp(0, logits) - labels * logits)
        gradient = np.append(features.T @ errors + penalty * slopes, errors.sum())
        return value + penalty / 2 * slopes @ slopes, gradient

    start, options = np.zeros(features.shape[1] + 1), {"maxiter": steps, "ftol": 1e-7}
    return np.asarray(minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x)


def apply(model: Floats, features: Output) -> Floats:
    return np.asarray(features @ model[:-1].astype(features.dtype, copy=False) + model[-1])


def balanced(cohort: Cohort, rows: Ints) -> Floats:
    """Weights that give each class a half, and a long history less than its share of writings."""
    owners = cohort.owner[rows]
    weights, labels = cohort.lengths[owners] ** -0.5, cohort.positive[owners].astype(int)
    return np.asarray(weights / np.bincount(labels, weights)[labels] / 2)
