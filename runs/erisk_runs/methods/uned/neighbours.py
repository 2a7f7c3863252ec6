"""NLP-UNED's classifier: a writing is judged by its nearest training writings."""

from pathlib import Path

import numpy as np
import structlog
from pydantic import Field

from erisk_runs.core.folds import Training
from erisk_runs.core.output import Gives, Output
from erisk_runs.core.stage import Batch, Reason
from erisk_runs.core.stepping import play
from erisk_runs.methods.uned.exemplars import Exemplars
from erisk_runs.methods.uned.search import (
    REQUIRED,
    Index,
    IndexKind,
    least_effort,
    new_index,
    recall,
)
from erisk_runs.methods.uned.vote import KS, Poll, Voting, best_quorum, quorums, scores
from erisk_runs.support.arrays import Floats
from erisk_runs.support.progress import track

CALIBRATION_WRITINGS = 1000

log = structlog.get_logger()


class Neighbours(Voting):
    """It alerts if at least `j` of `k` neighbours are positive.

    The score is 2 less the mean cosine distance to the positive neighbours, or 0 without any.
    """

    gives = Gives.SCORES | Gives.ALERTS

    exemplars: Exemplars
    index: IndexKind = "annoy"
    effort: int | None = Field(None, ge=1, le=1_000_000)
    _index: Index

    def step(self, batch: Batch) -> Output:
        assert self.k and self.j and self.effort
        labels = self.exemplars.bank.positive
        poll = Poll.take(self._index, labels, batch.inputs[0].vectors, self.k, self.effort)
        return poll.verdicts(self.j)

    def fit(self, training: Training) -> Output:
        queries = training.outputs[self.exemplars].vectors
        # Exact search chooses k and j, so that runs which differ in their index share them.
        ks = [self.k] if self.k else [k for k in KS if k >= (self.j or 1)] or [self.j or 1]
        true = self._poll(self._fold_indexes("exact", training.seed), queries, max(ks))
        tried = quorums(true, training, ks, self.j)
        best = best_quorum(tried)
        self.k, self.j = best.k, best.j
        votes = [scores(quorum, training) | {"chosen": quorum is best} for quorum in tried]
        training.note(self, "the vote, on held-out users", votes)

        self._index = _built(self.index, self.exemplars.bank.vectors, training.seed)
        indexes = self._fold_indexes(self.index, training.seed)
        self.effort = self.effort or self._calibrate(indexes, training, best.k)
        poll = self._poll(indexes, queries, best.k, self.effort)
        written = queries.any(axis=1)
        found = recall(poll.distances[written], true.distances[written, : best.k])
        if found < REQUIRED:
            log.warning("the index misses many neighbours; raise its effort", recall=found)
        row = {"index": self.index, "effort": self.effort, "recall": found}
        training.note(self, f"share of held-out writings' {best.k} true neighbours found", [row])
        return poll.verdicts(best.j)

    def save(self, folder: Path) -> None:
        self._index.save(folder / "index")

    def load(self, folder: Path) -> None:
        self._index = new_index(self.index, self.exemplars.bank.vectors)
        self._index.load(folder / "index")

    def explain(self, batch: Batch) -> list[Reason]:
        """The neighbours, weighted by closeness: the score is the mean over the positive ones."""
        assert self.k and self.effort
        if not batch.inputs[0].vectors.any():
            return []
        items, distances = self._index.search(batch.inputs[0].vectors, self.k, self.effort)
        return [
            Reason("neighbour", self.exemplars.captions[item], 2 - float(distance))
            for item, distance in zip(items[0], distances[0], strict=True)
        ]

    def _fold_indexes(self, kind: IndexKind, seed: int) -> list[Index]:
        return [_built(kind, bank.vectors, seed) for bank, _ in self.exemplars.held_out]

    def _poll(self, indexes: list[Index], queries: Floats, k: int, effort: int = 0) -> Poll:
        """Every training writing's neighbours, in the fold that left its author out."""
        poll = Poll.blank(len(queries), k)
        folds = list(zip(indexes, self.exemplars.held_out, strict=True))
        for index, (bank, rows) in track(folds, "searching"):
            poll.put(rows, Poll.take(index, bank.positive, queries[rows], k, effort))
        return poll

    def _calibrate(self, indexes: list[Index], training: Training, k: int) -> int:
        """The effort that is enough for the index of every fold, and for the final one."""
        queries = training.outputs[self.exemplars].vectors
        random = np.random.default_rng(training.seed)
        rows = random.permutation(np.flatnonzero(queries.any(axis=1)))
        samples = [
            queries[rows[np.isin(rows, fold.rows)][:CALIBRATION_WRITINGS]]
            for fold in self.exemplars.held_out
        ]
        samples.append(play(self.exemplars, training, np.sort(rows[:CALIBRATION_WRITINGS])).vectors)
        pairs = zip([*indexes, self._index], samples, strict=True)
        return max(least_effort(index, sample, k) for index, sample in pairs if len(sample))


def _built(kind: IndexKind, vectors: Floats, seed: int) -> Index:
    index = new_index(kind, vectors)
    index.build(seed)
    return index
