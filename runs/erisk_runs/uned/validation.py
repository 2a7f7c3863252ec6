"""Trying recipes on held-out users."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from erisk_runs.cohort import Cohort
from erisk_runs.metrics import decision_metrics, plain
from erisk_runs.search.exact import Exact
from erisk_runs.stage import Floats, Ints
from erisk_runs.training import Training
from erisk_runs.uned.bank import Pool, Recipe
from erisk_runs.uned.vote import KS, Poll, Quorum, best_quorum, quorums

TRIAL_WRITINGS = 100_000


class Fold(NamedTuple):
    pool: Pool
    held: Ints  # the rows of the users who are not in the pool


class Trial(NamedTuple):
    """How the vote fares with one recipe."""

    merit: float  # averaged over every k, which is steadier than the best one's
    row: dict[str, Any]


class Validation:
    """Scores recipes by exact search, on the start of each history if the corpus is large."""

    def __init__(self, training: Training, vectors: Floats, folds: Sequence[Fold]) -> None:
        depth = int(np.sort(training.position)[:TRIAL_WRITINGS][-1]) + 1
        early = training.position < depth
        self.scope = "held-out users" + ("" if early.all() else f"' first {depth} writings")
        self._cohort = Cohort(np.minimum(training.lengths, depth), training.positive)
        self._folds = [Fold(pool, held[early[held]]) for pool, held in folds]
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
