"""Annotators' votes, and the probabilities that so many annotators could have cast."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from erisk_runs.support.arrays import Bools, Floats, Ints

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


def snap(probabilities: Floats, annotators: int) -> Floats:
    """Each annotator picks one label."""
    wanted = probabilities * annotators
    return _cheapest(wanted, annotators, least=annotators, most=annotators) / annotators


def snap_several(probabilities: Floats, annotators: int, none: int | None = None) -> Floats:
    """Each annotator picks the column `none` alone, or else one or more of the others.

    Without such a column, an annotator may pick any labels, or no label.
    """
    wanted = probabilities * annotators
    if none is None:
        return np.asarray(np.rint(wanted).clip(0, annotators) / annotators)
    others = np.delete(wanted, none, axis=1)
    candidates = np.stack(
        [
            np.insert(_cheapest(others, m, m, m * others.shape[1]), none, annotators - m, axis=1)
            for m in range(annotators + 1)  # how many pick something
        ]
    )
    nearest = np.square(candidates - wanted).sum(axis=2).argmin(axis=0)
    return np.asarray(candidates[nearest, np.arange(len(wanted))] / annotators)


def _cheapest(wanted: Floats, cap: int, least: int, most: int) -> Ints:
    """The counts nearest to `wanted` that are at most `cap` each, and `least` to `most` in all."""
    posts, labels = wanted.shape
    costs = (2 * np.arange(cap) + 1 - 2 * wanted[:, :, None]).reshape(posts, labels * cap)
    ranks = costs.argsort(axis=1, kind="stable").argsort(axis=1)
    cast = ranks < (costs < 0).sum(axis=1, keepdims=True).clip(least, most)
    return np.asarray(cast.reshape(posts, labels, cap).sum(axis=2))
