import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from erisk_runs.core.engine import Engine
from erisk_runs.core.folds import Cohort
from erisk_runs.core.output import Gives, Output
from erisk_runs.core.stage import Stage
from erisk_runs.evaluation.scoring import play_through
from erisk_runs.policies import Vote
from erisk_runs.runs_file.kinds import POLICIES
from tests.runs.support import one_run, played, round_of, seeded, user

SCORES = [4, 0, 2, 6, 6]
RULES = [  # settings, the ranking scores that they give for SCORES, and the delay of the alert
    ({"kind": "threshold", "threshold": 4}, SCORES, 1),
    ({"kind": "threshold", "threshold": 2, "wait": 2}, SCORES, 3),
    ({"kind": "window", "size": 2, "threshold": 4}, [2, 2, 1, 4, 6], 4),
    ({"kind": "window", "size": 2, "threshold": 4, "pad": False}, [4, 2, 1, 4, 6], 1),
    ({"kind": "consecutive", "n": 2, "threshold": 3}, [4, 0, 0, 2, 6], 5),
    ({"kind": "count", "n": 2, "of": 3, "threshold": 2}, [4, 0, 2, 2, 6], 3),
    ({"kind": "average", "alpha": 0.5, "threshold": 4.5}, [4, 2, 2, 4, 5], 5),
    ({"kind": "accumulate", "drift": 3, "threshold": 3}, [1, 0, 0, 3, 6], 4),
    ({"kind": "falling", "drop": 8, "half_life": 1, "threshold": 0}, SCORES, 3),
    ({"kind": "relative", "threshold": 1}, SCORES, 0),
    ({"kind": "standing", "drop": 8, "half_life": 1, "threshold": -1}, SCORES, 4),
    ({"kind": "threshold", "threshold": 5, "until": 4}, SCORES, 4),
    ({"kind": "threshold", "threshold": 5, "until": 3}, SCORES, 0),
]


def test_every_policy_has_its_rule_here():
    assert {rule[0]["kind"] for rule in RULES} | {"vote"} == POLICIES.keys()


@pytest.mark.parametrize(("policy", "ranks", "delay"), RULES)
def test_a_policys_rule(policy, ranks, delay):
    answers = played(one_run(policy), [user("a", SCORES)])
    assert [given.scores[0, 0] for given in answers] == ranks
    assert [given.decisions[0, 0] for given in answers] == [0 < delay <= k for k in range(1, 6)]


@pytest.mark.parametrize(("threshold", "delays"), [(1.4, [2, 0, 0]), (1.5, [0, 0, 0])])
def test_relative_counts_users_who_have_run_out(threshold, delays):
    users = [user("a", [1, 4]), user("b", [1]), user("c", [1])]  # 4 is sqrt(2) deviations up
    runs = one_run({"kind": "relative", "threshold": threshold})
    assert play_through(runs, users).delays.tolist() == [delays]


@pytest.mark.parametrize("shift", [0, 50])
@pytest.mark.parametrize(("threshold", "delays"), [(1.9, [2, 0]), (2.1, [0, 0])])
def test_standing_holds_when_all_scores_shift(shift, threshold, delays):
    users = [user("a", [shift, shift + 8]), user("b", [shift])]  # a lead of 4, and a spread of 4
    runs = one_run({"kind": "standing", "threshold": threshold, "drop": 0, "half_life": 1})
    assert play_through(runs, users).delays.tolist() == [delays]


def test_a_vote_alerts_and_so_does_its_window():
    class Voting(Stage):
        gives = Gives.SCORES | Gives.ALERTS

    output = Output(np.array([0.0, 0, 1, 1]), alerts=np.array([False, True, False, False]))
    cohort = Cohort([2, 2], [1, 0])
    for settings, delays in [({}, [2, 0]), ({"size": 2, "threshold": 1}, [2, 2])]:
        vote = Vote(scorer=Voting(), **settings)
        assert cohort.delays(vote.trace(output, cohort), [vote.threshold]).tolist() == [delays]


@seeded
@given(
    st.sampled_from([rule[0] for rule in RULES]),
    st.lists(st.lists(st.integers(-3, 8), min_size=1, max_size=8), min_size=1, max_size=6),
)
def test_tuning_sees_the_alerts_that_a_campaign_raises(policy, histories):
    runs = one_run(policy)
    cohort = Cohort(list(map(len, histories)), [False] * len(histories))
    signal = runs.runs[0].policy.trace(Output(np.concatenate(histories, dtype=float)), cohort)
    record = play_through(runs, [user(f"u{n}", scores) for n, scores in enumerate(histories)])
    assert cohort.delays(signal, np.array([policy["threshold"]])).tolist() == record.delays.tolist()


@pytest.mark.parametrize(
    ("narrow", "wide", "signal"),
    [
        ({"kind": "count", "n": 2, "of": 2}, {"of": 9}, -7),
        ({"kind": "window", "size": 2, "pad": False}, {"size": 4}, -7.25),
    ],
)
def test_a_buffer_widened_in_mid_campaign_invents_no_high_scores(narrow, wide, signal):
    engine = Engine(one_run(narrow | {"threshold": -1}))
    for number, score in enumerate([-9, -9, -9, -8, -7]):
        engine.adopt(engine.play(round_of(number, a=score)))
    resumed = Engine(
        one_run(narrow | wide | {"threshold": -1}), engine.answers, engine.memory.states
    )
    answers = resumed.play(round_of(5, a=-6)).answers
    assert (answers.decisions.item(), answers.scores.item()) == (False, signal)
