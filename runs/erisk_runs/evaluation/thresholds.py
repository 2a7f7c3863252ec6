"""Choosing the threshold at which a signal raises an alert."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from erisk_runs.core.folds import Cohort
from erisk_runs.core.runs import Goal
from erisk_runs.evaluation.metrics import decision_metrics, merit
from erisk_runs.support.arrays import Floats, Ints

CANDIDATES = 100


class Choice(NamedTuple):
    threshold: float
    merit: float  # smoothed, for comparing choices
    delays: Ints
    tried: int


def best_thresholds(signal: Floats, cohort: Cohort, goals: Sequence[Goal]) -> Iterator[Choice]:
    """One for each goal. A signal of +inf alerts whatever the threshold, and -inf never does."""
    thresholds = _candidates(signal, cohort)
    delays = cohort.delays(signal, thresholds)
    metrics = decision_metrics(delays, cohort.positive)
    best_f1 = float(metrics["f1"].max())
    for goal in goals:
        pick, smooth = best_stretch(merit(goal, metrics), _reach(goal, best_f1) * len(thresholds))
        yield Choice(float(thresholds[pick]), float(smooth[pick]), delays[pick], len(thresholds))


def best_stretch(merits: Floats, width: float) -> tuple[int, Floats]:
    """Where the smoothed merits peak, and those merits. With few positives, a lone peak is luck."""
    from scipy.ndimage import gaussian_filter1d

    smooth = gaussian_filter1d(merits, sigma=width, mode="nearest")
    best = np.flatnonzero(smooth >= smooth.max() - 1e-12)
    return int(best[len(best) // 2]), smooth


def _reach(goal: Goal, best_f1: float) -> float:
    """The share of the thresholds to smooth over.

    The more the classes overlap, the more of the curve is chance, while smoothing a clean gap
    would only move the threshold out of it. ERDE's curve is flatter and takes more.
    """
    return float(np.clip(1 - best_f1, 0.02, 0.4)) * (0.25 if goal.startswith("erde") else 0.1)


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
