"""Profiles, learners, ensembles, and the parts of a thread."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_matrix

from erisk_bot import api
from erisk_runs import InputError, Message, Thread, Writing
from erisk_runs.checks import check_runs, check_scorer
from erisk_runs.core.folds import Histories, Training
from erisk_runs.core.parts import part_of
from erisk_runs.core.stepping import fit, played
from erisk_runs.fitting.train import train
from erisk_runs.runs_file import build_runs
from erisk_runs.runs_file.models import load_models
from tests.runs.support import PLAIN, one_run, seeded, spelt, user, write_tokenizer
from tests.runs.support import played as answers_of
from tests.support import make_users

USERS = make_users(24, threads=True)


def pair(writings):
    return np.array([[float(w.text), -float(w.text)] for w in writings])


def sparse_pair(writings):
    return csr_matrix(pair(writings))


def gloom(writings):
    return [w.text.count("gloom") for w in writings]


def stage_of(table):
    return (
        one_run(scorer={"kind": lambda writings, given: [0], "inputs": {"given": table}})
        .runs[0]
        .scorer.inputs[0]
    )


POOLS = {
    "mean": lambda rows: rows.mean(axis=0),
    "decay": lambda rows: np.average(rows, 0, 0.5 ** (np.arange(len(rows))[::-1] / 2)),
    "max": lambda rows: rows.max(axis=0),
    "top": lambda rows: rows[np.argsort(-rows[:, 0], kind="stable")[:2]].mean(axis=0),
}


@seeded
@given(
    st.sampled_from(list(POOLS)),
    st.sampled_from([pair, sparse_pair, spelt]),
    st.lists(st.lists(st.integers(-3, 8), min_size=1, max_size=6), min_size=1, max_size=4),
)
def test_a_profile_is_the_pool_of_the_history_so_far(pool, source, histories):
    table = {"kind": "profile", "of": source, "pool": pool, "half_life": 2, "k": 2}
    users = [user(f"u{n}", scores) for n, scores in enumerate(histories)]
    found = played(
        stage_of(table | ({"by": spelt} if pool == "top" else {})), Histories(users)
    ).values
    expected = np.array(
        [POOLS[pool](pair(u.writings[: w.number + 1])) for u in users for w in u.writings]
    )
    found = found.toarray() if source is sparse_pair else found
    np.testing.assert_allclose(found, expected[:, 0] if source is spelt else expected, atol=1e-5)


@pytest.fixture
def tokens(tmp_path):
    return {"kind": "tokens", "model": write_tokenizer(tmp_path / "tiny")}


@pytest.mark.parametrize("pool", POOLS)
def test_a_learner_over_a_profile_passes_the_checks(tokens, pool):
    profile = {"kind": "profile", "of": tokens, "pool": pool} | (
        {"by": gloom} if pool == "top" else {}
    )
    check_scorer("learner", USERS, features=[profile, gloom], scale=True)


@pytest.mark.parametrize(
    "settings",
    [
        {"kind": "mean", "weights": [1, 3]},
        {"kind": "stack"},
        {"kind": "stack", "estimator": "sklearn.svm.LinearSVC", "C": 3},
        {
            "kind": "stack",
            "estimator": "sklearn.ensemble:RandomForestClassifier",
            "n_estimators": 3,
        },
    ],
)
def test_ensembles_pass_the_checks(settings):
    table = settings | {"scorers": [gloom, {"kind": gloom, "reads": "others"}]}
    check_scorer(table.pop("kind"), USERS, **table)


def test_a_weighted_mean():
    table = {"kind": "mean", "scorers": [spelt, lambda ws: [8] * len(ws)], "weights": [3, 1]}
    assert played(stage_of(table), Histories([user("a", [0, 4])])).scores.tolist() == [2, 5]


ESTIMATOR = """
from sklearn.base import BaseEstimator

class Recalls(BaseEstimator):
    def fit(self, features, labels):
        self.seen = {tuple(row) for row in features}

    def predict(self, features):
        users = {row[0] for row in self.seen}
        return [(row[0] in users) + len(self.seen) / 1000 for row in features]
"""


def test_a_learner_learns_from_prefixes_and_hands_on_held_out_scores():
    Path("e.py").write_text(ESTIMATOR)
    users = [user(str(n), [0] * 5, n % 2) for n in range(6)]
    who_and_when = lambda ws: [[int(w.nick), w.number] for w in ws]  # noqa: E731
    table = {
        "kind": "learner",
        "features": [who_and_when],
        "estimator": "e.py:Recalls",
        "prefixes": [2],
    }
    stage = stage_of(table)
    assert set(fit(stage, Training(users)).scores) == {0.008}
    assert stage._fitted[1].seen == {(n, at) for n in range(6) for at in (1, 4)}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"kind": "learner", "features": [spelt], "max_itre": 3}, "did you mean 'max_iter'"),
        (
            {"kind": "learner", "features": [spelt], "estimator": "absent.Tree"},
            "No module named 'absent'",
        ),
        ({"kind": "stack", "scorers": ["tokens"]}, "needs scores"),
        ({"kind": "profile", "of": "tokens"}, "needs scores, but 'tokens' gives vectors"),
        ({"kind": "mean", "scorers": [spelt], "weights": [1, 2]}, "a number for each scorer"),
        ({"kind": "votes", "runs": ["r"]}, "no run 'r' comes before"),
    ],
)
def test_mistakes_are_refused_when_the_runs_are_read(table, message):
    with pytest.raises(InputError, match=message):
        one_run(scorer=table)


def voting(scorer, *policies, vote):
    tables = [{"name": f"r{n}", "scorer": scorer, "policy": p} for n, p in enumerate(policies)]
    votes = {"kind": "votes", "runs": [table["name"] for table in tables]}
    return build_runs({"run": [*tables, {"name": "vote", "scorer": votes, "policy": vote}]})


def test_a_vote_counts_the_runs_that_have_alerted_so_far():
    runs = voting(
        spelt, PLAIN | {"threshold": 5}, PLAIN | {"wait": 3}, vote=PLAIN | {"threshold": 1}
    )
    answers = answers_of(runs, [user("a", [5, 0, 1, 0])])
    assert [(a.scores[2, 0], a.decisions[2, 0]) for a in answers] == [
        (0.5, 0),
        (0.5, 0),
        (1, 1),
        (1, 1),
    ]


def test_a_vote_is_tuned_after_its_voters_and_replays_as_trained():
    findings = api.train(USERS, voting(gloom, "threshold", "window", "average", vote="threshold"))
    assert check_runs(load_models(Path("models"))) == []
    validated = findings.tables["runs, on held-out users"][3]
    assert api.replay(USERS)["runs"][3]["latency_f1"] == pytest.approx(validated["latency_f1"])
    assert validated["f1"] > 0.7


def in_thread(*messages):
    """Each message is its id, its parent and its author."""
    built = (
        Message(key, author, parent, None, f"<{key}>", author == "me")
        for key, parent, author in messages
    )
    return Writing.from_thread("me", 0, Thread("<title>", tuple(built)))


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        ("own", "<b> <d>"),
        ("opening", "<title> <s>"),
        ("parent", "<a>"),
        ("replies", "<c>"),
        ("others", "<title> <s> <a> <c> <e>"),
    ],
)
def test_the_parts_of_a_thread(part, expected):
    writing = in_thread(
        ("s", None, "x"),
        ("a", "s", "y"),
        ("b", "t1_a", "me"),
        ("c", "b", "x"),
        ("d", "gone", "me"),
        ("e", "a", "z"),
    )
    assert part_of(writing, part).split() == expected.split()
    assert part_of(replace(writing, thread=None), part) == writing.content * (part == "own")


def test_an_opener_replied_to_nobody_and_is_not_among_the_others():
    writing = in_thread(("s", None, "me"), ("a", "t3_s", "y"))
    assert [part_of(writing, part) for part in ("parent", "replies", "others")] == [
        "",
        "<a>",
        "<a>",
    ]


def test_a_stage_reads_the_same_text_in_training_and_in_play():
    fitted, scored = set(), set()

    class Model:
        def fit(self, users):
            fitted.update(w.text for user in users for w in user.writings)

        def score(self, writings):
            scored.update(w.text for w in writings)
            return [0] * len(writings)

    users = [user(f"u{n}", "abc", n % 2) for n in range(4)]
    train(runs := one_run(scorer={"kind": Model, "last": 2}), users)
    scored.clear()
    answers_of(runs, users)
    assert fitted == scored == {"a", "b\n\na", "c\n\nb"}


@pytest.mark.parametrize("kind", ["words", "history-svm"])
def test_context_is_learned_from_and_its_absence_does_no_harm(tokens, kind):
    def moved(someone):
        """The user's own words become those of the opening post."""

        def thread(w):
            return Thread("", (replace(w.thread.messages[0], text=w.text),))

        return replace(
            someone,
            writings=tuple(
                Writing.from_thread(w.nick, w.number, thread(w)) for w in someone.writings
            ),
        )

    table = {"kind": kind, "tokens": tokens | {"reads": "opening"}}
    own = fit(stage_of({"kind": kind, "tokens": tokens}), Training(USERS)).scores
    np.testing.assert_allclose(fit(stage_of(table), Training([*map(moved, USERS)])).scores, own)
    check_scorer(kind, make_users(12), tokens=tokens | {"reads": "opening", "last": 2})


def test_an_estimator_that_takes_any_keyword_gets_it_and_one_feature_needs_no_list(tmp_path):
    (tmp_path / "open_ended.py").write_text(
        "class Trees:\n"
        "    def __init__(self, **settings): self.settings = settings\n"
        "    def get_params(self): return self.settings\n"
    )
    scorer = {"kind": "learner", "estimator": "open_ended.py:Trees", "verbose": -1}
    (run,) = build_runs(
        {"run": [{"name": "r", "scorer": scorer | {"features": "tokens"}}]}, tmp_path
    ).runs
    assert run.scorer.settings(str)["verbose"] == -1
    assert [stage.kind for stage in run.scorer.inputs] == ["tokens"]
