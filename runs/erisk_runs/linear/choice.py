"""Choosing among a scorer's settings, and putting its scores on the scale of log-odds."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from erisk_runs.linear.examples import as_histories
from erisk_runs.linear.logistic import apply, fit_logistic, log_loss
from erisk_runs.linear.scorer import cross_fit
from erisk_runs.stage import Floats, Ints, Stage
from erisk_runs.training import Training


class Chosen(NamedTuple):
    settings: Mapping[str, float]
    scale: Floats  # the logistic model from a score to log-odds
    log_odds: Floats  # held out, for every row


def choose(
    stage: Stage, grid: Sequence[Mapping[str, float]], scores: Floats, training: Training
) -> Chosen:
    """The settings whose held-out scores, a column for each, foretell the labels best."""
    every = np.arange(len(scores))
    labels, weights = as_histories(training, every)

    def scale(column: Floats, rows: Ints) -> Floats:
        spread = column[rows].std() or 1
        model = fit_logistic(column[rows] / spread, labels[rows], weights[rows], 1, rising=True)
        return np.array([model[0] / spread, model[1]])

    columns = np.hsplit(scores, len(grid))
    losses = [log_loss(apply(scale(c, every), c), labels, weights / weights.sum()) for c in columns]
    best, *others = np.argsort(losses, kind="stable").tolist()
    table = [{**grid[n], "log loss": losses[n]} for n in (best, *others[:4])]
    training.note(stage, "the best settings on held-out users, of which the first is taken", table)
    return Chosen(
        grid[best], *cross_fit(lambda rows: scale(columns[best], rows), columns[best], training)
    )
