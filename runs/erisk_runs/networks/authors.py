"""Writings as examples: each has its author's label, and whole users are held out."""

import numpy as np

from erisk_runs.networks.examples import Targets, hold_out
from erisk_runs.stage import Bools, Ints
from erisk_runs.training import Training

LABELS = ("control", "at risk")
HELD_OUT_USERS = 0.2


def by_author(training: Training, rows: Ints) -> tuple[Targets, Bools]:
    """The targets of some rows, and those among them whose authors decide when to stop."""
    users, author = np.unique(training.owner[rows], return_inverse=True)
    targets = Targets.hard(LABELS, training.positive[users])
    return targets.take(author), hold_out(targets, training.seed, HELD_OUT_USERS)[author]


def at_most(training: Training, rows: Ints, most: int) -> Ints:
    """The rows, with a random `most` of them for a user who has more."""
    turn = np.lexsort(
        [np.random.default_rng(training.seed).random(len(rows)), training.owner[rows]]
    )
    return np.sort(rows[turn[training.position[rows] < most]])
