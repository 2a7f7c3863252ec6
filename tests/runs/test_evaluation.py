import pytest

from erisk_runs import InputError
from erisk_runs.evaluation.scoring import Record, evaluate
from tests.runs.support import one_run, played, user

USERS = [user("b", [0, 0, 1]), user("c", [0.25]), user("d", [0, 1, 0])]
TRUTH = {"d": 0, "c": 1, "b": 1}


def record_of(users=USERS, first=0):
    record = Record(["r"], ranks_at=(1, 3, 9))
    for number, answers in enumerate(played(one_run(), users), first):
        record.add(number, answers)
    return record


def test_decisions_and_the_rankings_that_were_reached():
    (run,) = evaluate(record_of(), TRUTH)["runs"]
    assert (run["name"], run["precision"], run["recall"], run["latency"]) == ("r", 0.5, 0.5, 3)
    assert run["ranking"].keys() == {"1", "3"}
    assert run["ranking"]["3"] == {"p10": 0.2, "ndcg10": 1, "ndcg100": 1}  # c keeps its score


def test_a_server_that_counts_from_one_delays_alerts_but_not_rankings():
    (run,), (usual,) = (evaluate(record_of(first=n), TRUTH)["runs"] for n in (1, 0))
    assert (run["latency"], run["ranking"]) == (4, usual["ranking"])
    assert evaluate(record_of(first=1), TRUTH, offset=-1)["runs"] == [usual]


def test_ties_go_by_nick_and_not_by_the_order_of_the_truth():
    users = [user(nick, [0]) for nick in "abcd"]
    (run,) = evaluate(record_of(users), {"d": 1, "a": 0, "b": 0, "c": 0})["runs"]
    assert run["ranking"]["1"]["ndcg10"] == 0.5


def test_a_user_never_served_is_missed_but_costs_no_erde():
    (run,) = evaluate(record_of(), TRUTH | {"a": 1})["runs"]
    assert run["recall"] == 1 / 3
    assert run["erde50"] == pytest.approx((0 + 1 + 3 / 4) / 3)
    assert run["ranking"]["3"]["p10"] == 0.2
    assert run["ranking"]["3"]["ndcg10"] == pytest.approx(2 / 2.6309297535714578)


def test_another_campaigns_truth_is_refused():
    with pytest.raises(InputError, match=r"no label for 2 of the campaign's 3 users \(c, d\)"):
        evaluate(record_of(), {"b": 1})


def test_intervals_match_the_binomial_and_repeat():
    users = [user(f"u{n:03}", [n % 2]) for n in range(100)]
    record, truth = record_of(users), dict.fromkeys((u.nick for u in users), 1) | {"z": 0}
    (run,) = evaluate(record, truth, resamples=1000)["runs"]
    assert run["intervals"]["recall"] == pytest.approx([0.4, 0.6], abs=0.015)
    assert evaluate(record, truth, resamples=1000)["runs"] == [run]
