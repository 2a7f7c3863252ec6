from math import exp, log2
from statistics import mean, median

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from erisk_runs.core.folds import NO_ALERT
from erisk_runs.evaluation.metrics import decision_metrics, merit, penalty, plain, ranking_metrics
from tests.runs.support import seeded


def decisions(delays, positive, offset=0):
    return plain(decision_metrics(np.array(delays), np.array(positive, dtype=bool), offset))


def test_the_organisers_penalties():
    expected = [0, 0.027293219882254416, 0.288014675005309]
    assert penalty(np.array([1, 8, 77])) == pytest.approx(expected, abs=1e-15)


@pytest.mark.parametrize(
    ("ranks", "ndcg10", "digits"),
    [([10], 0.05729000096767666, 14), ([8], 0.06343775459021642, 14), (range(2, 11), 0.8097, 4)],
)
def test_the_organisers_ndcg(ranks, ndcg10, digits):
    positive = np.isin(np.arange(1, 31), [*ranks, *range(20, 31)])
    found = ranking_metrics(-np.arange(30.0), positive)
    assert found["ndcg10"] == pytest.approx(ndcg10, abs=10**-digits)
    assert found["p10"] == len(ranks) / 10


def test_the_organisers_precision_and_erde():
    delays = [1] * 72 + [NO_ALERT] + [1] * 713 + [NO_ALERT] * 29
    found = decisions(delays, [1] * 73 + [0] * 742)
    assert found["precision"] == pytest.approx(0.09171974522292993, abs=1e-15)
    assert found["erde50"] == pytest.approx(0.0795874891791, abs=1e-12)


def test_without_a_true_positive_latency_is_undefined():
    found = decisions([NO_ALERT, 3], [1, 0])
    assert (found["latency"], found["speed"], found["latency_f1"]) == (None, None, 0)


def test_a_long_history_does_not_overflow():
    with np.errstate(all="raise"):
        assert decisions([2001, NO_ALERT], [1, 0])["erde5"] == 0.5


@seeded
@given(st.lists(st.tuples(st.integers(-1, 90), st.booleans()), max_size=30), st.integers(0, 2))
def test_decisions_follow_their_definitions(others, offset):
    users = [(7, True), *others]  # a delay of 0 is no alert, and -1 a user never served
    hits = [k + offset for k, positive in users if k > 0 and positive]
    positives = sum(positive for _, positive in users)

    def cost(k, positive, deadline):
        if k == 0:
            return float(positive)
        return 1 - 1 / (1 + exp(k + offset - deadline)) if positive else positives / len(users)

    precision, recall = len(hits) / sum(k > 0 for k, _ in users), len(hits) / positives
    f1 = 2 * precision * recall / (precision + recall)
    speed = 1 - median(-1 + 2 / (1 + exp(-0.0078 * (k - 1))) for k in hits)
    assert decisions(*zip(*users, strict=True), offset) == pytest.approx(
        {
            "precision": precision,
            "recall": recall,
            "f1": f1,
            **{f"erde{o}": mean(cost(k, p, o) for k, p in users if k >= 0) for o in (5, 50)},
            "latency": median(hits),
            "speed": speed,
            "latency_f1": f1 * speed,
        }
    )


@seeded
@given(st.integers(0, 2**32), st.integers(1, 150))
def test_rankings_follow_their_definitions(seed, count):
    draw = np.random.default_rng(seed)
    scores, positive = draw.integers(0, 5, count) / 4, draw.random(count) < 0.4
    ranked = [positive[user] for user in sorted(range(count), key=lambda u: (-scores[u], u))]

    def dcg(gains):
        return sum(gain / (log2(rank) if rank > 1 else 1) for rank, gain in enumerate(gains, 1))

    ideal = sorted(positive, reverse=True)
    expected = {f"ndcg{n}": dcg(ranked[:n]) / (dcg(ideal[:n]) or 1) for n in (10, 100)}
    expected["p10"] = sum(ranked[:10]) / 10
    assert plain(ranking_metrics(scores, positive)) == pytest.approx(expected)


def test_merit_is_higher_for_the_better_row():
    delays, positive = np.array([[1, 1, 0], [0, 60, 1]]), np.array([True, True, False])
    for goal in ("latency_f1", "f1", "f05", "erde5", "erde50"):
        better, worse = merit(goal, decision_metrics(delays, positive))
        assert better > worse
    assert merit("f05", decision_metrics(np.array([1, 0, 0]), positive)) == pytest.approx(5 / 6)
