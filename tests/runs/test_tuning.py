import numpy as np
import pytest

from erisk_runs import InputError
from erisk_runs.core.folds import Training
from erisk_runs.evaluation.scoring import evaluate, play_through
from erisk_runs.fitting.train import honest_outputs, train
from erisk_runs.fitting.tune import GENERAL_KINDS, tune_runs
from tests.runs.support import one_run, spelt, user

# Everybody scores 1 at times. Only the positive users do it twice running.
STEADY = [user(f"p{n}", [0, 1, 1, 0], 1) for n in range(4)]
FITFUL = [user(f"c{n}", [1, 0, 0, 1], 0) for n in range(8)]
USERS = STEADY + FITFUL


def retuned(runs, users=USERS, **options):
    training = honest_outputs(runs, users)
    return tune_runs(runs, training.outputs, training, **options)


def test_training_fills_in_what_is_open_and_nothing_else():
    runs = one_run({"kind": "consecutive", "wait": 2})
    (row,) = train(runs, USERS).tables["runs, on held-out users"]
    policy = runs.runs[0].policy
    assert (policy.n, policy.wait, row["f1"], row["latency"]) == (2, 2, 1, 3)
    assert 0 < policy.threshold < 1
    assert not runs.untrained


def test_a_search_tries_its_values_and_passes_over_impossible_pairs():
    runs = one_run({"kind": "count", "threshold": 1}, search={"n": [1, 2, 3], "of": [2]})
    train(runs, USERS)
    assert (runs.runs[0].policy.n, runs.runs[0].policy.threshold) == (2, 1)
    with pytest.raises(InputError, match="no setting in"):
        train(one_run({"kind": "count", "of": 2}, search={"n": [3]}), USERS)


def test_a_policy_of_ones_own_is_searched():
    def decide(scores, states, strikes):
        for score, state in zip(scores, states, strict=True):
            state["run"] = (state.get("run", 0) + 1) * score
        return [state["run"] >= strikes for state in states]

    tuned, (row,) = retuned(one_run({"kind": decide, "strikes": 9}, search={"strikes": [1, 2, 3]}))
    assert (tuned.runs[0].policy.options, row["f1"], row["tried"]) == ({"strikes": 2}, 1, 3)


def test_each_metric_gets_the_setting_that_suits_it():
    users = [user(f"p{n}", [1] + [0] * 8 + [2], 1) for n in range(4)]
    users += [user(f"c{n}", [float(n < 2)] * 10) for n in range(12)]
    _, (sure, early) = retuned(one_run(), users, goals=["f1", "erde5"])
    assert (sure["run"], sure["precision"], sure["latency"]) == ("r-f1", 1, 10)
    assert (early["run"], early["precision"], early["latency"]) == ("r-erde5", 4 / 6, 1)


def among_the_best(scores, resting):
    return [score >= sorted(scores + resting)[-2] for score in scores]


@pytest.mark.parametrize("policy", [*GENERAL_KINDS, among_the_best])
def test_a_campaign_reaches_the_metrics_that_tuning_reports(policy):
    draw = np.random.default_rng(0)
    labels = {f"u{n:02}": int(n % 4 == 0) for n in range(24)}
    users = [user(n, draw.normal(y, 1, draw.integers(3, 15)), y) for n, y in labels.items()]
    tuned, (row,) = retuned(one_run(policy), users)
    (real,) = evaluate(play_through(tuned, users), labels)["runs"]
    assert row["f1"] > 0.3
    for metric in ("precision", "recall", "erde5", "latency_f1"):
        assert row[metric] == pytest.approx(real[metric])


def test_folds_hold_each_user_out_once_and_keep_both_classes():
    training, held_out = Training(USERS, folds=9), []
    for _, fitted, held in training.folds():
        assert not set(training.owner[fitted]) & set(training.owner[held])
        assert set(training.positive[training.owner[held]]) == {True, False}
        held_out += held.tolist()
    assert sorted(held_out) == list(range(len(training.writings)))
    assert Training(USERS[::-1], folds=9).fold.tolist() == training.fold.tolist()
    assert Training(USERS, folds=9, seed=1).fold.tolist() != training.fold.tolist()


@pytest.mark.parametrize(
    ("users", "message"),
    [
        (STEADY[:1] + FITFUL, "1 positive and 8 control users"),
        ([*USERS, user("x", [0], None)], "no label: x"),
        ([*USERS, user("x", ["oops"])], "spelt fails: ValueError at .*support.py"),
    ],
)
def test_users_that_cannot_be_learnt_from(users, message):
    with pytest.raises(InputError, match=message):
        train(one_run("window", spelt), users)
