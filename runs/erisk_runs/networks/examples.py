"""What a classifier reads, and what it learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from erisk_runs.stage import Bools, Floats, Ints

HELD_OUT = 0.1


@dataclass(frozen=True, slots=True)
class Post:
    text: str = field(repr=False)
    image: Path | None = None


@dataclass(frozen=True)
class Targets:
    """Each label's share of each post's votes: 0 or 1 if labels are hard.

    A row sums to 1, unless a post may have several labels at once.
    """

    labels: Sequence[str]
    shares: Floats  # posts x labels
    multi_label: bool = False

    @classmethod
    def hard(cls, labels: Sequence[str], columns: Sequence[int] | Ints | Bools) -> Targets:
        """One label for each post, given by its place in `labels`."""
        return cls(labels, np.eye(len(labels))[np.asarray(columns, dtype=int)])

    def take(self, rows: Ints | Bools) -> Targets:
        return replace(self, shares=self.shares[rows])

    def hardened(self) -> Targets:
        """The label with most votes, or in a multi-label task each with more than half."""
        if self.multi_label:
            return replace(self, shares=(self.shares > 0.5).astype(float))
        return self.hard(self.labels, self.shares.argmax(axis=1))


class Examples(NamedTuple):
    """The arguments of `fit`, so that a classifier hands them on with `member.fit(*examples)`."""

    posts: Sequence[Post]
    targets: Targets
    held_out: Bools  # posts that are not learned from, but decide when to stop
    seed: int


def hold_out(targets: Targets, seed: int, share: float = HELD_OUT) -> Bools:
    """A random `share` of each label's posts, rounded down so that every label is learned from."""
    random = np.random.default_rng(seed)
    leading = targets.shares.argmax(axis=1)
    held = np.zeros(len(leading), dtype=bool)
    for label in np.unique(leading):
        rows = np.flatnonzero(leading == label)
        held[random.choice(rows, int(share * len(rows)), replace=False)] = True
    return held
