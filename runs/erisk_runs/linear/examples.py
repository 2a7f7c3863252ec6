"""Rows of a cohort as training examples: each has its author's label, and a weight."""

import numpy as np

from erisk_runs.cohort import Cohort
from erisk_runs.stage import Bools, Floats, Ints


def as_writings(cohort: Cohort, rows: Ints) -> tuple[Bools, Floats]:
    """Each class weighs a half, and a history as much as the square root of its length."""
    owners = cohort.owner[rows]
    labels, weights = cohort.positive[owners], cohort.lengths[owners] ** -0.5
    return labels, weights / np.where(labels, weights[labels].sum(), weights[~labels].sum()) / 2


def as_histories(cohort: Cohort, rows: Ints) -> tuple[Bools, Floats]:
    """A row stands for its history so far. Each doubling of a history weighs about a half."""
    return cohort.positive[cohort.owner[rows]], 0.7 / (cohort.position[rows] + 4)
