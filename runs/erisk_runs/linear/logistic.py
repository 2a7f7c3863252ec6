"""Logistic regression. A model is its coefficients followed by its intercept."""

import numpy as np

from erisk_runs.stage import Bools, Floats, Output


def fit_logistic(
    features: Output, labels: Bools, weights: Floats, penalty: float, *, rising: bool = False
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


def apply(model: Floats, features: Output) -> Floats:
    return np.asarray(features @ model[:-1].astype(features.dtype, copy=False) + model[-1])


def log_loss(logits: Floats, labels: Bools, weights: Floats) -> float:
    return float(weights @ (np.logaddexp(0, logits) - labels * logits))


def sigmoid(logits: Floats) -> Floats:
    return np.asarray((1 + np.tanh(logits / 2)) / 2)
