"""What a stage is given to learn from."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from erisk_runs.cohort import Cohort
from erisk_runs.errors import InputError, some
from erisk_runs.policies import Policy
from erisk_runs.progress import track
from erisk_runs.recovery import StageFailure, attempt
from erisk_runs.stage import Batch, Ints, Output, Stage, State
from erisk_runs.writing import User, Writing

CHUNK = 4096


class Finding(NamedTuple):
    """A table that `train` prints and records."""

    stage: Stage
    title: str
    rows: Sequence[Mapping[str, Any]]


class Training(Cohort):
    """Labelled users, dealt into folds, and the held-out outputs of the stages fitted so far."""

    def __init__(self, users: Sequence[User], folds: int = 3, seed: int = 0) -> None:
        if unlabelled := [user.nick for user in users if user.label is None]:
            raise InputError(f"these users have no label: {some(unlabelled)}")
        self.users = sorted((user for user in users if user.writings), key=lambda u: u.nick)
        super().__init__([len(u.writings) for u in self.users], [u.label == 1 for u in self.users])
        self.writings = [writing for user in self.users for writing in user.writings]
        self.seed = seed
        self.findings: list[Finding] = []
        self.outputs: dict[Stage, Output] = {}
        positives, controls = int(self.positive.sum()), int((~self.positive).sum())
        if min(positives, controls) < 2:
            raise InputError(
                "training needs at least two users of each class, "
                f"but there are {positives} positive and {controls} control users"
            )
        shuffled = np.random.default_rng(seed).permutation(len(self.users))
        dealt = shuffled[np.argsort(self.positive[shuffled], kind="stable")]
        self.fold: Ints = np.argsort(dealt) % min(folds, positives, controls)  # by user

    def splits(self) -> Iterator[tuple[Ints, Ints]]:
        """For each fold, the rows to fit on and the rows held out. No user is in both."""
        for fold in np.unique(self.fold):
            held = self.fold[self.owner] == fold
            yield np.flatnonzero(~held), np.flatnonzero(held)

    def output(self, stage: Stage) -> Output:
        """A stage's held-out output for every row. The first call fits the stage."""
        if stage not in self.outputs:
            self.outputs[stage] = stage.fit(self)
        return self.outputs[stage]

    def note(self, stage: Stage, title: str, rows: Sequence[Mapping[str, Any]]) -> None:
        self.findings.append(Finding(stage, title, rows))

    def play(self, stage: Stage, rows: Ints | None = None) -> Output:
        """Step a stage as it stands through all rows, or through the rows of some users."""
        rows = np.arange(len(self.writings)) if rows is None else rows
        inputs = [self.output(source) for source in stage.inputs]
        if stage.stateful or stage.reads_histories:
            by_round = rows[np.argsort(self.position[rows], kind="stable")]
            parts = np.split(by_round, np.flatnonzero(np.diff(self.position[by_round])) + 1)
        else:
            parts = [rows[start : start + CHUNK] for start in range(0, len(rows), CHUNK)]
        states: dict[int, State] = {}
        ranks = np.full(len(self.users), np.nan)  # a policy's latest, by user
        outputs = []
        for part in track(parts, stage.kind):
            owners = self.owner[part].tolist()
            batch = Batch(
                [self.writings[row] for row in part],
                [output[part] for output in inputs],
                [states.get(owner) for owner in owners],
                [self._history(row) for row in part] if stage.reads_histories else (),
            )
            if isinstance(stage, Policy):
                absent = np.delete(ranks, owners)
                batch = replace(batch, resting=absent[~np.isnan(absent)])
            try:
                step = attempt(stage, batch)
            except StageFailure as failure:
                raise InputError(f"{stage.kind} fails: {failure.in_full()}") from None
            states.update(zip(owners, step.states, strict=False))
            outputs.append(step.output)
            if isinstance(stage, Policy):
                ranks[owners] = step.output[:, 1]
        stacked, played = _stack(outputs), np.concatenate(parts)
        return stacked if np.array_equal(played, rows) else stacked[np.argsort(played)]

    def _history(self, row: int) -> Sequence[Writing]:
        return self.users[int(self.owner[row])].writings[: self.position[row] + 1]


def _stack(outputs: list[Output]) -> Output:
    if isinstance(outputs[0], np.ndarray):
        return np.concatenate(outputs)
    from scipy.sparse import vstack

    return vstack(outputs, format="csr")
