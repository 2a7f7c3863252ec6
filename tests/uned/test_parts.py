import numpy as np
import pytest

from erisk_runs.core.folds import Cohort
from erisk_runs.methods.uned.bank import Pool, Recipe, Relabeller, Relabelling, rules, triplets
from erisk_runs.methods.uned.search import Exact
from erisk_runs.methods.uned.vote import Poll, best_quorum, quorums
from erisk_runs.support.arrays import unit


def on_circle(*degrees):
    return np.column_stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])


def test_relabelling_spreads_until_nothing_changes():
    # Each of the three positives near the negative is nearest to the one before it.
    vectors = on_circle(0, 1, 3, 7, 90, 91)
    relabeller = Relabeller(vectors, np.array([0, 1, 1, 1, 1, 1], bool), most=2)
    assert relabeller.labels(Relabelling(k=1, j=1)).tolist() == [0, 0, 0, 0, 1, 1]
    assert relabeller.labels(Relabelling(k=2, j=2)).tolist() == [0, 1, 1, 1, 1, 1]


def test_a_negative_among_positives_stays_negative():
    positive = np.array([1, 1, 0, 1, 1], bool)
    labels = Relabeller(on_circle(0, 1, 2, 3, 4), positive, most=3).labels(Relabelling(3, 2))
    assert labels.tolist() == positive.tolist()


@pytest.mark.parametrize("rule", [Relabelling(10, 6), Relabelling(10, 8), Relabelling(20, 15)])
def test_relabelling_agrees_with_the_rule_applied_one_writing_at_a_time(rule):
    random = np.random.default_rng(0)
    vectors = unit(random.standard_normal((400, 3)))
    positive = random.random(400) < np.where(vectors[:, 0] > 0.6, 0.8, 0.2)
    cosines = vectors @ vectors.T - 9 * np.eye(400)
    nearest, expected = np.argsort(-cosines, axis=1)[:, : rule.k], positive.copy()
    while outvoted := [n for n in np.flatnonzero(expected) if sum(~expected[nearest[n]]) >= rule.j]:
        expected[outvoted[0]] = False
    assert 0 < expected.sum() < positive.sum()
    assert np.array_equal(Relabeller(vectors, positive, most=20).labels(rule), expected)


def test_only_what_is_left_open_of_a_rule_is_searched():
    assert rules(10, 6) == [Relabelling(10, 6)]
    assert {rule.k for rule in rules(10, None)} == {10}
    assert {rule.j for rule in rules(None, 6)} == {6}
    assert Relabelling(10, 6) in rules(None, None)


def test_the_score_is_two_less_the_mean_distance_to_the_positive_neighbours():
    index, labels = Exact(on_circle(0, 60, 90, 170, 180, 190)), np.array([1, 0, 1, 0, 0, 0], bool)
    queries = np.vstack([on_circle(0, 185), [0, 0]])
    poll = Poll.take(index, labels, queries, k=3)
    np.testing.assert_allclose(poll.verdicts(j=2).scores, [1.5, 0, 0], atol=1e-6)
    assert poll.verdicts(j=2).alerts.tolist() == [True, False, False]
    assert poll.verdicts(j=3).alerts.tolist() == [0, 0, 0]


def test_the_quorum_lies_between_the_classes():
    agreeing = np.array([8, 8, 3, 3, 3, 3])
    poll = Poll(np.arange(10) < agreeing[:, None], np.zeros((6, 10)))
    best = best_quorum(quorums(poll, Cohort([1] * 6, agreeing == 8), ks=[3, 10]))
    assert (best.k, best.j, best.delays.tolist()) == (10, 6, [1, 1, 0, 0, 0, 0])


def test_each_writing_anchors_one_triplet_in_a_pass():
    positive = np.arange(30) < 4
    anchors, same, other = triplets(positive, 30, seed=0)
    assert sorted(anchors) == list(range(30))
    assert np.array_equal(positive[same], positive[anchors])
    assert np.array_equal(positive[other], ~positive[anchors])


def test_triplets_bring_unseen_writings_near_their_class():
    vectors = unit(np.random.default_rng(0).standard_normal((1400, 24)))
    positive = vectors[:, 0] > 0.1
    pool = Pool(np.arange(1000), vectors, positive, most=1)

    def agreement(triplets):
        bank = pool.bank(Recipe(None, triplets, dimensions=16, margin=0.3, steps=150, seed=0))
        poll = Poll.take(Exact(bank.vectors), bank.positive, bank.network.encode(vectors[1000:]), 5)
        return np.mean(poll.positive == positive[1000:, None])

    assert agreement(True) > agreement(False) + 0.1
