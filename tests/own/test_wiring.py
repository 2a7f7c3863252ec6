"""A team's stages that give vectors, draw on other stages, keep arrays and learn."""

from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csr_array

from erisk_bot import api
from erisk_runs import InputError
from erisk_runs.checks import check_policy, check_runs
from erisk_runs.core.engine import Engine
from erisk_runs.core.recovery import StageFailure
from erisk_runs.evaluation.scoring import rounds_of
from erisk_runs.fitting.train import train
from erisk_runs.runs_file import build_runs
from erisk_runs.runs_file.models import load_models
from tests.own.support import PLAIN, play, runs_of, user, write

USERS = [user(f"u{n}", "x", "xx" * (1 + n % 2), "xxx", label=n % 2) for n in range(8)]


def embed(writings):
    return np.array([[len(w.text), 1] for w in writings], np.float32)


def sparse(writings):
    return csr_array(embed(writings))


def total(writings, vectors):
    return vectors.sum(axis=1)


def drawing(function, key="inputs", **stages):
    return {"kind": function, key: stages}


@pytest.mark.parametrize("encoder", [embed, sparse, lambda ws: embed(ws).tolist()])
def test_a_matrix_in_any_form_serves_our_stages_and_a_teams(encoder):
    assert play(runs_of(drawing(total, vectors=encoder)), USERS[:1]) == [[2], [3], [4]]
    runs = runs_of({"kind": "meaning", "encoder": encoder}, "threshold")
    train(runs, USERS)
    assert check_runs(runs) == []


def test_scores_arrive_in_one_dimension_and_a_single_column_counts_as_scores():
    def doubled(writings, scores):
        scores *= 2  # its own copy
        return scores[:, None]

    lengths = drawing(total, vectors=embed)
    tables = [
        {"name": "a", "scorer": drawing(doubled, scores=lengths)},
        {"name": "b", "scorer": lengths},
    ]
    engine = Engine(build_runs({"run": [table | {"policy": PLAIN} for table in tables]}))
    assert engine.play(USERS[0].writings[:1]).answers.scores.tolist() == [[4], [2]]


@pytest.mark.parametrize(
    ("scorer", "message"),
    [
        (embed, "1 x 2 scores for 1 writings"),
        (drawing(total, vectors=lambda ws: np.ones((1, len(ws[0].text)))), "same columns"),
    ],
)
def test_a_stage_that_gives_the_wrong_thing_fails_at_once(scorer, message):
    engine = Engine(runs_of(scorer))
    with pytest.raises(StageFailure, match=message):
        for writings in rounds_of(USERS[:1]):
            engine.play(writings)


def test_scores_do_not_pass_for_vectors():
    with pytest.raises(InputError, match="scores where vectors are wanted"):
        train(runs_of({"kind": "meaning", "encoder": lambda ws: [1] * len(ws)}), USERS)


def test_heads_learn_from_held_out_outputs_of_work_that_is_done_once():
    embedded, given = [], []

    def counted(writings):
        embedded.extend(writings)
        return embed(writings)

    class Knows:
        def fit(self, users):
            self.nicks = {user.nick for user in users}

        def score(self, writings):
            return [float(w.nick in self.nicks) for w in writings]

    class Head:
        def __init__(self, seed):
            pass

        def fit(self, users, vectors, known):
            given.extend(zip(users, vectors, known, strict=True))

        def score(self, writings, vectors, known):
            return vectors[:, 0]

    heads = [drawing(Head, vectors=counted, known=Knows) | {"seed": n} for n in range(3)]
    train(build_runs({"run": [{"name": str(n), "scorer": h} for n, h in enumerate(heads)]}), USERS)
    assert len(embedded) == 24
    assert len(given) == 3 * (2 * 8 + 8)
    for someone, vectors, known in given:
        assert (vectors.tolist(), known.tolist()) == (embed(someone.writings).tolist(), [0] * 3)


def test_an_encoder_that_reads_no_labels_is_fitted_once_and_keeps_its_columns():
    fits = []

    class Nicks:
        def fit(self, users):
            fits.append({user.label for user in users})
            self.width = sum(int(user.nick[1:]) for user in users)

        def score(self, writings):
            return np.ones((len(writings), self.width))

    with pytest.raises(InputError, match="reads_labels = False"):
        train(runs_of(drawing(total, vectors=Nicks)), USERS)
    Nicks.reads_labels = False
    fits.clear()
    train(runs_of(drawing(total, vectors=Nicks)), USERS)
    assert fits == [{None}]


@pytest.mark.parametrize("key", [3, np.int64(3), 0.5, None])
def test_a_states_keys_come_back_as_they_were(key):
    def score(writings, states):
        [counts] = states[0].setdefault("hours", [{}])
        counts[key] = counts.get(key, 0) + 1
        return [counts[key]]

    assert play(runs_of(score), USERS[:1]) == [[1], [2], [3]]


def test_arrays_in_a_state_come_back_as_they_were():
    kept = {
        "a": np.float32([[1 / 3, np.nan]]),
        "b": [np.array([True]), np.array(["é"]), np.array(2)],
    }

    def score(writings, states):
        if states[0]:
            np.testing.assert_equal(states[0], kept)
            assert states[0]["a"].dtype == np.float32
            states[0]["a"] += 1
        states[0].update(kept)
        return [writings[0].number]

    assert play(runs_of(score), USERS[:1]) == [[0], [1], [2]]


@pytest.mark.parametrize("encoder", [embed, sparse, drawing(total, vectors=embed)])
def test_a_stage_reads_its_users_past_outputs_and_a_failed_round_leaves_none(encoder):
    def summed(writings, earlier):
        return [past.sum() for past in earlier]

    runs = runs_of(drawing(summed, "past", earlier=encoder))
    engine, totals = Engine(runs), []
    for writings in rounds_of([user("a", *["x"] * 9), user("b", "xxx", "xxx")]):
        engine.play(user("a", "a round that is never adopted").writings)
        engine.adopt(engine.play(writings))
        totals.append(engine.answers.scores[0].tolist())
    assert totals == [[2 * n, 4 * min(n, 2)] for n in range(1, 10)]
    assert check_runs(runs) == []


def test_a_function_that_takes_a_setting_named_inputs_gets_it():
    table = {
        "kind": lambda writings, inputs, past: [inputs["a"] + past],
        "inputs": {"a": 1},
        "past": 2,
    }
    assert play(runs_of(table), [user("a", "x")]) == [[3]]


STOP = """
import numpy as np

def score(writings):
    return [len(w.text) for w in writings]

class Stop:
    def fit(self, users, scores):
        self.seen = {user.nick for user in users}
        self.usual = np.mean([own.max() for user, own in zip(users, scores) if not user.label])

    def signal(self, scores, writings):
        return [s - self.usual + 100 * (w.nick in self.seen) for s, w in zip(scores, writings)]
"""


def test_a_policy_learns_and_its_threshold_is_searched_on_held_out_signals():
    write("m.py", STOP)
    with pytest.raises(InputError, match="must be trained"):
        api.replay(USERS, runs_of("m.py:score", {"kind": "m.py:Stop", "threshold": 1}))
    api.train(USERS, runs_of("m.py:score", "m.py:Stop"))
    assert 0 < load_models(Path("models")).runs[0].policy.threshold < 1
    others = [user("p", "x", "xxxx", label=1), user("c", "xxx", "xxx")]
    [result] = api.replay(others)["runs"]
    assert (result["f1"], result["latency"]) == (1, 2)
    check_policy("m.py:Stop")


@pytest.mark.parametrize("form", [np.array, csr_array])
def test_vectors_whose_columns_change_with_each_fit_are_refused(form):
    class Columns:
        def __init__(self, turning):
            self.turning = turning

        def fit(self, users):
            self.turn = self.turning and len(users) == len(USERS)

        def score(self, writings):
            return form(np.roll(embed(writings), self.turn, axis=1))

    train(runs_of(drawing(total, vectors={"kind": Columns, "turning": False})), USERS)
    with pytest.raises(InputError, match="columns mean other things"):
        train(runs_of(drawing(total, vectors={"kind": Columns, "turning": True})), USERS)


def test_swapped_arguments_change_the_fingerprint():
    def both(writings, a, b):
        return a - b

    def fingerprint(**inputs):
        stages = {"x": {"kind": embed}, "y": {"kind": sparse}, "s": drawing(both, **inputs)}
        return build_runs({"stage": stages, "run": [{"name": "r", "scorer": "s"}]}).fingerprints()[
            "s"
        ]

    assert fingerprint(a="x", b="y") == fingerprint(b="y", a="x") != fingerprint(b="x", a="y")


def test_histories_never_pass_for_another_part():
    with pytest.raises(InputError, match="user's own writings"):
        runs_of({"kind": lambda writings, histories: [0], "reads": "others"})
