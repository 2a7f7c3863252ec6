"""How many of the true neighbours an index finds, and how hard it must look for them."""

import numpy as np

from erisk_runs.search.exact import Exact
from erisk_runs.search.index import Index
from erisk_runs.stage import Floats

REQUIRED = 0.8
AIM = 0.83  # leaves a margin for writings unlike the training ones


def recall(found: Floats, true: Floats) -> float:
    """From distances as queries x k, so that a true neighbour's duplicate counts as found."""
    return float(np.mean(found <= true[:, -1:] + 1e-6))


def least_effort(index: Index, queries: Floats, k: int) -> int:
    """The effort at which recall reaches `AIM`.

    A query may be in the index, so its nearest neighbour earns no credit.
    """
    true = Exact(index.vectors).search(queries, k + 1).distances
    asked = true.shape[1]
    effort = 8
    while effort < len(index.vectors):
        hits = asked * recall(index.search(queries, asked, effort).distances, true)
        if hits - 1 >= AIM * (asked - 1):
            break
        effort += effort // 5
    return effort
