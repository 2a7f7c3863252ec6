"""How many annotators gave each label to each post."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from erisk_runs.stage import Bools, Floats, Ints

Vote = Collection[str]  # the labels that one annotator gave to one post


@dataclass(frozen=True)
class Votes:
    """A hard label is the vote of a panel of one."""

    labels: tuple[str, ...]
    counts: Ints  # a row for each post and a column for each label
    voters: Ints
    several: bool = False  # whether one vote may hold several labels
    quorum: int | None = None  # the votes that a hard label needs, where a lab sets that
    parents: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def tally(cls, panels: Sequence[Sequence[Vote]], labels: Sequence[str]) -> Votes:
        counts = [[sum(label in vote for vote in panel) for label in labels] for panel in panels]
        several = any(len(vote) != 1 for panel in panels for vote in panel)
        return cls(tuple(labels), np.array(counts), np.array(list(map(len, panels))), several)

    def take(self, rows: Ints | Bools) -> Votes:
        return replace(self, counts=self.counts[rows], voters=self.voters[rows])

    @property
    def shares(self) -> Floats:
        return self.counts / self.voters[:, None]

    @property
    def hard(self) -> Bools:
        """The label with the most votes or, of several, each one that most annotators gave."""
        if self.several:
            return self.counts >= self.quorum if self.quorum else self.shares > 0.5
        top = self.counts == self.counts.max(axis=1, keepdims=True)
        alone = top.sum(axis=1, keepdims=True) == 1
        return np.asarray(top & alone & (self.counts >= (self.quorum or 1)))

    @property
    def decided(self) -> Bools:
        """Which posts have a hard answer. Where a vote may be empty, so may the answer."""
        return np.asarray(self.hard.any(axis=1) | (self.several and not self.quorum))
