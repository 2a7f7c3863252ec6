"""Choosing the threshold at which a signal raises an alert."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from erisk_runs.cohort import Cohort
from erisk_runs.metrics import Goal, merit
from erisk_runs.stage import Floats, Ints

CANDIDATES = 100


class Choice(NamedTuple):
    threshold: float
    merit: float  # smoothed, for comparing choices
    delays: Ints
    tried: int


def best_threshold(signal: Floats, cohort: Cohort, goal: Goal) -> Choice:
    """The middle of the best stretch of thresholds; with few positives, a lone peak is luck.

    A signal of +inf alerts whatever the threshold, and one of -inf never does.
    """
    thresholds = _candidates(signal, cohort)
    delays = cohort.delays(signal, thresholds)
    merits = merit(goal, delays, cohort.positive)
    smooth = gaussian_filter1d(merits, sigma=len(thresholds) / 30, mode="nearest")
    best = np.flatnonzero(smooth >= smooth.max() - 1e-12)
    pick = best[len(best) // 2]
    return Choice(float(thresholds[pick]), float(smooth[pick]), delays[pick], len(thresholds))


def _candidates(signal: Floats, cohort: Cohort) -> Floats:
    """Thresholds between users' peaks, closest together among the few that peak highest."""
    finite = np.where(np.isfinite(signal), signal, -np.inf)
    peaks = np.array([history.max(initial=-np.inf) for history in cohort.by_user(finite)])
    peaks = peaks[np.isfinite(peaks)]
    if not len(peaks):
        return np.zeros(1)
    levels = np.unique(np.quantile(peaks, 1 - np.linspace(0, 1, CANDIDATES) ** 2))
    floor = finite[np.isfinite(finite)].min()
    levels = np.unique([floor, *levels, levels[-1] + max(1e-6, 0.01 * (levels[-1] - floor))])
    return np.asarray((levels[:-1] + levels[1:]) / 2)
