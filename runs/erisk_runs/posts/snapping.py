"""DRIM's last step: the nearest shares of votes that a panel of annotators could have cast.

Nearest is by Euclidean distance. A label's k-th vote adds 2k - 1 - 2w to the squared distance from
its wanted count w. That cost rises with k, so taking the cheapest votes first is exact.
"""

import numpy as np

from erisk_runs.stage import Floats, Ints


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
