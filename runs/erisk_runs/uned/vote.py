"""The neighbours' vote and score, and the choice of how many must agree."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from erisk_runs.cohort import Cohort
from erisk_runs.metrics import decision_metrics
from erisk_runs.search.index import Index
from erisk_runs.stage import Bools, Floats, Ints, Stage
from erisk_runs.thresholds import best_stretch

KS = (5, 10, 19, 30)


class Voting(Stage):
    """A stage in which `j` of a writing's `k` nearest decide. `fit` chooses any left open."""

    k: int | None = Field(None, ge=1, le=1000)
    j: int | None = Field(None, ge=1, le=1000)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.k and self.j and self.j > self.k:
            raise ValueError("'j' cannot be more than 'k'")
        return self

    @property
    def needs_training(self) -> bool:
        return True


class Poll(NamedTuple):
    """Writings' neighbours as writings x k, nearest first. A blank writing has no positive one."""

    positive: Bools
    distances: Floats

    @classmethod
    def take(cls, index: Index, labels: Bools, queries: Floats, k: int, effort: int = 0) -> Poll:
        written = queries.any(axis=1)
        found = index.search(queries[written], k, effort)
        poll = cls.blank(len(queries), k)
        place = written, slice(found.items.shape[1])  # a tiny index has fewer than k
        poll.positive[place], poll.distances[place] = labels[found.items], found.distances
        return poll

    @classmethod
    def blank(cls, writings: int, k: int) -> Poll:
        return cls(np.zeros((writings, k), bool), np.full((writings, k), 2, np.float32))

    def put(self, rows: Ints, part: Poll) -> None:
        self.positive[rows], self.distances[rows] = part

    def verdicts(self, j: int) -> Floats:
        """Two columns: 2 less the mean distance to the positives, and whether there are `j`."""
        count = self.positive.sum(axis=1)
        closeness = np.sum(2 - self.distances, axis=1, where=self.positive, dtype=np.float64)
        return np.column_stack([closeness / np.maximum(count, 1), count >= j])


class Quorum(NamedTuple):
    """An alert when `j` of `k` neighbours are positive, and how that fares on held-out users."""

    merit: float  # latency-weighted F1, smoothed over j
    k: int
    j: int
    delays: Ints


def quorums(poll: Poll, cohort: Cohort, ks: Sequence[int], j: int | None = None) -> list[Quorum]:
    """For each k, the given j or the best one."""
    found = []
    for k in ks:
        delays = cohort.delays(poll.positive[:, :k].sum(axis=1, dtype=float), np.arange(1.0, k + 1))
        merits = decision_metrics(delays, cohort.positive)["latency_f1"]
        best, smooth = best_stretch(merits, k / 12)
        pick = j - 1 if j else best
        found.append(Quorum(float(smooth[pick]), k, pick + 1, delays[pick]))
    return found


def best_quorum(tried: list[Quorum]) -> Quorum:
    return max(tried, key=lambda quorum: (quorum.merit, quorum.k))
