from itertools import product

import numpy as np
import pytest

from erisk_runs.classifiers.votes import snap, snap_several


def grid(labels, annotators):
    return np.array(list(product(range(annotators + 1), repeat=labels)))


def one_label_each(labels, annotators):
    counts = grid(labels, annotators)
    return counts[counts.sum(axis=1) == annotators]


def none_or_several(labels, annotators):
    """The second column stands for none."""
    counts = grid(labels, annotators)
    others, picking = np.delete(counts, 1, axis=1), annotators - counts[:, 1]
    return counts[(others.max(axis=1) <= picking) & (others.sum(axis=1) >= picking)]


def test_the_enumeration_finds_the_papers_counts():
    found = one_label_each(2, 6), one_label_each(4, 6), none_or_several(6, 6)
    assert list(map(len, found)) == [7, 84, 28_546]


@pytest.mark.parametrize(("labels", "annotators"), [(2, 6), (4, 6), (6, 6), (3, 1), (5, 3)])
@pytest.mark.parametrize(
    ("direct", "enumerated"),
    [
        (snap, one_label_each),
        (lambda p, n: snap_several(p, n, none=1), none_or_several),
        (snap_several, grid),
    ],
)
def test_snapping_finds_the_nearest_possible_votes(direct, enumerated, labels, annotators):
    draw = np.random.default_rng(0)
    ties = draw.integers(0, 2 * annotators + 1, (15, labels)) / (2 * annotators)
    wanted = np.r_[draw.dirichlet([0.5] * labels, 15), draw.random((15, labels)) ** 3, ties]
    possible = enumerated(labels, annotators) / annotators
    for point, snapped in zip(wanted, direct(wanted, annotators), strict=True):
        assert (possible == snapped).all(axis=1).any()
        least = np.square(possible - point).sum(axis=1).min()
        assert np.square(snapped - point).sum() == pytest.approx(least, abs=1e-12)
