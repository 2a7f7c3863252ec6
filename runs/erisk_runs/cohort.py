"""Labelled users laid out flat, so that a column of numbers can stand for all their writings."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from erisk_runs.metrics import NO_ALERT
from erisk_runs.stage import Bools, Floats, Ints


class Cohort:
    """Rows run user by user, and within a user in history order."""

    def __init__(self, lengths: Sequence[int] | Ints, positive: Sequence[bool] | Bools) -> None:
        self.lengths: Ints = np.asarray(lengths, dtype=np.int64)
        self.positive: Bools = np.asarray(positive, dtype=bool)
        self.starts: Ints = np.cumsum(self.lengths) - self.lengths
        self.owner: Ints = np.repeat(np.arange(len(self.lengths)), self.lengths)  # by row
        self.position: Ints = np.arange(len(self.owner)) - self.starts[self.owner]  # by row

    @cached_property
    def rounds(self) -> list[tuple[Ints, Ints]]:
        """For each round, the users who write in it and their rows."""
        active = (np.flatnonzero(self.lengths > n) for n in range(self.lengths.max(initial=0)))
        return [(users, self.starts[users] + n) for n, users in enumerate(active)]

    def by_user(self, column: Floats) -> list[Floats]:
        return np.split(column, self.starts[1:])

    def delays(self, signal: Floats, thresholds: Floats) -> Ints:
        """When each user's signal first reaches each threshold, as thresholds x users."""
        peaks = (np.maximum.accumulate(history) for history in self.by_user(signal))
        first = np.stack([np.searchsorted(peak, thresholds) for peak in peaks], axis=-1)
        return np.where(first < self.lengths, first + 1, NO_ALERT)

    def first_alerts(self, alerts: Bools | Floats) -> Ints:
        """Each user's delay, given whether each row raises an alert."""
        return np.asarray(self.delays(alerts.astype(float), np.ones(1))[0])
