import random
import sqlite3

import numpy as np
import pytest
from scipy.sparse import csr_array

from erisk_runs.checks import check_policy, check_runs, check_scorer
from erisk_runs.core.output import Gives, Output
from erisk_runs.core.runs import Run, Runs
from erisk_runs.core.stage import Stage
from erisk_runs.policies import Threshold, Vote
from erisk_runs.runs_file.kinds import POLICIES
from tests.own.support import runs_of, user


def problems(stage):
    policy = Threshold(scorer=stage, threshold=0.5)
    return check_runs(Runs([Run("r", policy)], {s: s.kind for s in [*stage.inputs, stage]}))


def length(writings):
    return [len(w.text) for w in writings]


class Learner:
    mean = 0

    def fit(self, users):
        self.mean = np.mean([len(w.text) for u in users for w in u.writings])

    def score(self, writings):
        return [len(w.text) - self.mean for w in writings]


class Forgetful(Learner):
    def save(self, folder): ...

    def load(self, folder): ...


class Unseeded(Learner):
    def fit(self, users):
        self.mean = random.uniform(0, 1e6)


class Counting:
    calls = 0

    def score(self, writings):
        self.calls += 1
        return [self.calls] * len(writings)


class Lexicon:
    def __init__(self):
        self.db = sqlite3.connect(":memory:")

    def score(self, writings):
        return [self.db.execute("SELECT length(?)", [w.text]).fetchone()[0] for w in writings]


def share(writings):
    return [1 / len(writings)] * len(writings)


@pytest.mark.parametrize(
    ("scorer", "problem"),
    [
        (Counting, "does not repeat"),
        (Lexicon, "fails on a second thread .*: ProgrammingError"),
        (share, "depends on the batching"),
        (lambda writings: range(len(writings)), "depends on the batching"),
        (lambda writings: [1 / len(w.text) for w in writings], "fails on blank text: ZeroDiv"),
        (lambda writings: [1], "fails on ordinary writings: it returned 1 scores for 6"),
        (lambda texts, model: [], r"test_checks.py:\d+: <lambda> has the wrong signature"),
        (Forgetful, "does not survive save and load"),
        (Unseeded, "fix its seed"),
    ],
)
def test_a_faulty_scorer_fails(scorer, problem):
    with pytest.raises(AssertionError, match=problem):
        check_scorer(scorer)


def test_sound_scorers_pass():
    check_scorer(length)
    check_scorer(Learner)


def test_a_declared_tolerance_is_allowed():
    def rough(writings):
        return share(writings)

    rough.tolerance = 0.9
    check_scorer(rough)


def test_the_cache_cannot_hide_a_fault(tmp_path):
    (tmp_path / "m.py").write_text("import random\nf = lambda ws: [random.random() for w in ws]")
    with pytest.raises(AssertionError, match="does not repeat"):
        check_scorer("m.py:f", cache=True)
    assert not (tmp_path / "cache").exists()


def test_the_given_users_are_tried():
    runs = runs_of(lambda writings: [1 / (w.text != "odd") for w in writings])
    assert check_runs(runs) == []
    [problem] = check_runs(runs, [user("a", "fine", "odd")])
    assert "fails on ordinary writings" in problem


class Sparse(Stage):
    gives = Gives.VECTORS

    def step(self, batch):
        return Output(vectors=csr_array([[len(w.text), 1.0] for w in batch.writings]))


class Overwriting(Stage):
    gives = Gives.SCORES
    source: Stage

    def step(self, batch):
        batch.inputs[0].vectors.data[:] = 0
        return Output(np.zeros(len(batch.writings)))


class Keeping(Stage):
    gives = Gives.SCORES
    state: object

    def step(self, batch):
        return Output(np.zeros(len(batch.writings)), states=[self.state] * len(batch.writings))


def test_a_stage_must_leave_its_batch_unchanged():
    assert problems(Overwriting(source=Sparse())) == [
        "overwriting: changes the batch that it is given"
    ]


@pytest.mark.parametrize("state", [(1, 2), {1: 2}, {1, 2}, float("nan")])
def test_states_must_survive_json(state):
    assert "JSON" in problems(Keeping(state=state))[-1]


class Voting(Stage):
    gives = Gives.SCORES | Gives.ALERTS

    def step(self, batch):
        return Output(
            (lengths := np.array([len(w.text) for w in batch.writings])) / 100,
            alerts=lengths % 2 > 0,
        )


@pytest.mark.parametrize("kind", POLICIES)
def test_our_policies_pass(kind):
    if kind == "vote":
        policy = Vote(scorer=Voting(), size=2, threshold=0.2)
        assert check_runs(Runs([Run("r", policy)], {policy.scorer: "voting"})) == []
    else:
        check_policy(kind)


def test_a_policy_may_compare_users_but_not_throw_dice():
    check_policy(lambda scores: [score == max(scores) for score in scores])
    with pytest.raises(AssertionError, match="does not repeat"):
        check_policy(lambda scores: ([0] * len(scores), [random.random() for _ in scores]))
    with pytest.raises(AssertionError, match="other than 0 and 1"):
        check_policy(lambda scores: scores)
