"""The neighbours' vote and score, and trying them on held-out users."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from erisk_runs.core.folds import Cohort, Training
from erisk_runs.core.output import Output
from erisk_runs.core.stage import Stage
from erisk_runs.evaluation.metrics import decision_metrics, plain
from erisk_runs.evaluation.thresholds import best_stretch
from erisk_runs.methods.uned.bank import Pool, Recipe
from erisk_runs.methods.uned.search import Exact, Index
from erisk_runs.support.arrays import Bools, Floats, Ints

KS = (5, 10, 19, 30)
TRIAL_WRITINGS = 100_000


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

    def verdicts(self, j: int) -> Output:
        """2 less the mean distance to the positives, and whether there are `j`."""
        count = self.positive.sum(axis=1)
        closeness = np.sum(2 - self.distances, axis=1, where=self.positive, dtype=np.float64)
        return Output(closeness / np.maximum(count, 1), alerts=count >= j)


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


class PoolFold(NamedTuple):
    pool: Pool
    held: Ints  # the rows of the users who are not in the pool


class Trial(NamedTuple):
    """How the vote fares with one recipe."""

    merit: float  # averaged over every k, which is steadier than the best one's
    row: dict[str, Any]


class Validation:
    """Scores recipes by exact search, on the start of each history if the corpus is large."""

    def __init__(self, training: Training, vectors: Floats, folds: Sequence[PoolFold]) -> None:
        depth = int(np.sort(training.position)[:TRIAL_WRITINGS][-1]) + 1
        early = training.position < depth
        self.scope = "held-out users" + ("" if early.all() else f"' first {depth} writings")
        self._cohort = Cohort(np.minimum(training.lengths, depth), training.positive)
        self._folds = [PoolFold(pool, held[early[held]]) for pool, held in folds]
        self._vectors, self._place = vectors, np.cumsum(early) - 1
        self._trials: dict[Recipe, Trial] = {}

    def trial(self, recipe: Recipe) -> Trial:
        if recipe not in self._trials:
            poll = Poll.blank(len(self._cohort.owner), max(KS))
            for pool, held in self._folds:
                bank = pool.bank(recipe)
                queries = bank.network.encode(self._vectors[held])
                part = Poll.take(Exact(bank.vectors), bank.positive, queries, max(KS))
                poll.put(self._place[held], part)
            tried = quorums(poll, self._cohort, KS)
            merit = float(np.mean([quorum.merit for quorum in tried]))
            self._trials[recipe] = Trial(merit, scores(best_quorum(tried), self._cohort))
        return self._trials[recipe]

    def best(self, recipes: Sequence[Recipe]) -> Recipe:
        """Of recipes in order of severity, each judged together with those beside it."""
        merits = np.pad([self.trial(recipe).merit for recipe in recipes], 1, mode="edge")
        return recipes[int(np.argmax(np.convolve(merits, [1, 2, 1], mode="valid")))]


def scores(quorum: Quorum, cohort: Cohort) -> dict[str, Any]:
    metrics = plain(decision_metrics(quorum.delays, cohort.positive))
    shown = {name: metrics[name] for name in ("precision", "recall", "latency_f1")}
    return {"vote": f"{quorum.j} of {quorum.k}", **shown}
