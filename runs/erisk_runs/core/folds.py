"""Labelled users laid out flat and dealt into folds: what a stage learns from."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from erisk_runs.core.output import Output
from erisk_runs.core.writing import User, Writing
from erisk_runs.support.arrays import Bools, Floats, Ints, Matrix
from erisk_runs.support.errors import InputError, some
from erisk_runs.support.progress import track

NO_ALERT = 0  # as a delay; an alert on the first writing has delay 1
# The lengths at which to learn from a history: 1, 2, 3, 4, 6, 8, 12, 18...
PREFIXES = sorted({int(np.ceil(1.5**n)) for n in range(30)})


class Cohort:
    """Rows run user by user, and within a user in history order."""

    def __init__(self, lengths: Sequence[int] | Ints, positive: Sequence[bool] | Bools) -> None:
        self.lengths: Ints = np.asarray(lengths, dtype=np.int64)
        self.positive: Bools = np.asarray(positive, dtype=bool)
        self.starts: Ints = np.cumsum(self.lengths) - self.lengths
        self.owner: Ints = np.repeat(np.arange(len(self.lengths)), self.lengths)  # by row
        self.position: Ints = np.arange(len(self.owner)) - self.starts[self.owner]  # by row
        self.rows: Ints = np.arange(len(self.owner))

    @cached_property
    def rounds(self) -> list[tuple[Ints, Ints]]:
        """For each round, the users who write in it and their rows."""
        active = (np.flatnonzero(self.lengths > n) for n in range(self.lengths.max(initial=0)))
        return [(users, self.starts[users] + n) for n, users in enumerate(active)]

    def by_user(self, column: Matrix) -> list[Matrix]:
        return [column[a:b] for a, b in zip(self.starts, self.starts + self.lengths, strict=True)]

    def delays(self, signal: Floats, thresholds: Floats) -> Ints:
        """When each user's signal first reaches each threshold, as thresholds x users."""
        peaks = (np.maximum.accumulate(history) for history in self.by_user(signal))
        first = np.stack([np.searchsorted(peak, thresholds) for peak in peaks], axis=-1)
        return np.where(first < self.lengths, first + 1, NO_ALERT)


class Fold(NamedTuple):
    """No user has rows on both sides."""

    number: int
    seen: Ints  # the rows to fit on
    held: Ints


class Finding(NamedTuple):
    """A table that `train` prints and records."""

    stage: Any
    title: str
    rows: Sequence[Mapping[str, Any]]


class Histories(Cohort):
    """Labelled users in nick order, and the outputs of the stages that have played them so far."""

    def __init__(self, users: Sequence[User]) -> None:
        if unlabelled := [user.nick for user in users if user.label is None]:
            raise InputError(f"these users have no label: {some(unlabelled)}")
        self.served = sorted((user for user in users if user.writings), key=lambda u: u.nick)
        super().__init__(
            [len(u.writings) for u in self.served], [u.label == 1 for u in self.served]
        )
        self.served_writings = [writing for user in self.served for writing in user.writings]
        self.outputs: dict[Any, Output] = {}  # by stage


class Training(Histories):
    """Users dealt into folds. `users` and `writings` hold the text that the stage at work reads."""

    def __init__(
        self, users: Sequence[User], folds: int = 3, seed: int = 0, *, to_store: bool = False
    ) -> None:
        super().__init__(users)
        self.users, self.writings = self.served, self.served_writings
        self.seed, self.to_store = seed, to_store
        self.findings: list[Finding] = []
        positives, controls = int(self.positive.sum()), int((~self.positive).sum())
        if min(positives, controls) < 2:
            raise InputError(
                "training needs at least two users of each class, "
                f"but there are {positives} positive and {controls} control users"
            )
        shuffled = np.random.default_rng(seed).permutation(len(self.users))
        dealt = shuffled[np.argsort(self.positive[shuffled], kind="stable")]
        self.fold: Ints = np.argsort(dealt) % min(folds, positives, controls)  # by user

    def read_by(self, read: Callable[[Sequence[Writing]], Sequence[Writing]]) -> Self:
        """The same folds and outputs, with each history as `read` gives it."""
        histories = [read(user.writings) for user in self.served]
        if all(
            history is user.writings for history, user in zip(histories, self.users, strict=True)
        ):
            return self
        view = copy(self)
        view.users = [
            replace(u, writings=tuple(h)) for u, h in zip(self.served, histories, strict=True)
        ]
        view.writings = [writing for history in histories for writing in history]
        return view

    def folds(self) -> Iterator[Fold]:
        for number in np.unique(self.fold).tolist():
            held = self.fold[self.owner] == number
            yield Fold(number, np.flatnonzero(~held), np.flatnonzero(held))

    def held_out(self, attempt: Callable[[Fold], Output]) -> Output:
        """Every row's output, where `attempt` fits on a fold's seen rows and plays the held."""
        folds = list(self.folds())
        outputs = [attempt(fold) for fold in track(folds, "folds")]
        if len({output.vectors.shape[1:] for output in outputs}) > 1:
            raise InputError(
                "a stage's vectors have other columns in each fold, so nothing can learn from "
                "them. If its class needs no labels, give it the attribute reads_labels = False"
            )
        return Output.stack(outputs).take(np.argsort(np.concatenate([f.held for f in folds])))

    def authors(self, rows: Ints) -> list[int]:
        """The users whose rows these are, as places in `users`."""
        places: list[int] = np.unique(self.owner[rows]).tolist()
        return places

    def note(self, stage: Any, title: str, rows: Sequence[Mapping[str, Any]]) -> None:
        self.findings.append(Finding(stage, title, rows))
