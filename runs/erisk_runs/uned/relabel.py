"""From users' labels to writings' labels: much of what a user at risk writes is ordinary."""

from typing import NamedTuple

import numpy as np

from erisk_runs.search.exact import Exact
from erisk_runs.stage import Bools, Floats

KS = (10, 20, 40)
SHARES = (0.6, 0.7, 0.8, 0.85, 0.9)  # J as a share of K


class Rule(NamedTuple):
    """A positive writing turns negative when at least `j` of its `k` nearest are negative."""

    k: int
    j: int


def rules(k: int | None, j: int | None) -> list[Rule]:
    """The rules to try, given what is fixed. The last is the mildest, kept as a last resort."""
    if j:
        ks = [k] if k else [*(round(j / share) for share in SHARES), j]
        return [Rule(each, j) for each in sorted(set(ks), reverse=True)]
    ks = [k] if k else list(KS)
    tried = {Rule(each, int(each * share + 0.5)) for each in ks for share in SHARES}
    return sorted(tried | {Rule(ks[-1], ks[-1])})


class Relabeller:
    """Searches once, and then relabels for any J and any K up to `most`."""

    def __init__(self, vectors: Floats, positive: Bools, most: int) -> None:
        self._positive = positive
        self._rows = np.flatnonzero(positive)
        items = Exact(vectors).search(vectors[self._rows], most + 1).items
        itself_last = np.argsort(items == self._rows[:, None], axis=1, kind="stable")
        self._neighbours = np.take_along_axis(items, itself_last, axis=1)[:, :-1]

    def labels(self, rule: Rule) -> Bools:
        """Which writings are still positive once the rule changes nothing more."""
        positive = self._positive.copy()
        while True:
            outvoted = (~positive[self._neighbours[:, : rule.k]]).sum(axis=1) >= rule.j
            if not positive[self._rows[outvoted]].any():
                return positive
            positive[self._rows[outvoted]] = False
