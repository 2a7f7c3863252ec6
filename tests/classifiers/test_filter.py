from pathlib import Path

import numpy as np
import pytest

from erisk_runs import InputError, Writing
from erisk_runs.checks import check_runs
from erisk_runs.core.engine import Engine
from erisk_runs.core.folds import Training
from erisk_runs.core.recovery import StageFailure
from erisk_runs.core.stepping import fit
from erisk_runs.fitting.train import train
from erisk_runs.runs_file import build_runs, read_runs
from erisk_runs.runs_file.models import load_models, save_models
from tests.classifiers.support import SMALL, runs_of, scores, users

TEXTS = ["bus", "tea one", "bus", "tea three", "bus"]


def has_tea(writings):
    return [float("tea" in writing.text) for writing in writings]


def length(writings):
    return [len(writing.text) for writing in writings]


def total(writings, states):
    for writing, state in zip(writings, states, strict=True):
        state["total"] = state.get("total", 0) + len(writing.text)
    return [state["total"] for state in states]


def total_of_history(writings, histories):
    return [sum(length(history)) for history in histories]


class Counter:
    def fit(self, users):
        self.count = sum(len(user.writings) for user in users)

    def score(self, writings):
        return [self.count] * len(writings)


def filtered(scorer, **settings):
    return {"kind": "filter", "by": has_tea, "scorer": scorer, **settings}


@pytest.mark.parametrize(
    ("scorer", "expected"),
    [
        (length, [-1, 7, -1, 9, -1]),
        (total, [-1, 7, 7, 16, 16]),
        (total_of_history, [-1, 7, 7, 16, 16]),
    ],
)
def test_the_scorer_never_sees_an_irrelevant_writing(scorer, expected):
    runs = runs_of(filtered(scorer, otherwise=-1))
    assert scores(runs, *TEXTS) == expected
    assert check_runs(runs, users(4)) == []


def test_an_outage_behind_the_filter_is_not_taken_for_a_bad_writing():
    def down(writings):
        if Path("outage").exists():
            raise ConnectionError
        return length(writings)

    engine = Engine(runs_of(filtered(down)))
    Path("outage").touch()
    with pytest.raises(StageFailure, match="ConnectionError"):
        engine.play([Writing("a", 0, text="bus"), Writing("b", 0, text="tea")])


def test_only_settings_that_move_a_score_change_the_fingerprint():
    def fingerprint(**settings):
        return runs_of(filtered({"kind": "history-rnn"} | settings)).fingerprints()["filter"]

    assert fingerprint(window=3) != fingerprint(window=4)
    assert fingerprint(kind=length, batch=3) == fingerprint(kind=length, batch=4)


def test_it_learns_from_relevant_writings_while_the_same_scorer_elsewhere_learns_from_all():
    tables = [{"name": "a", "scorer": filtered("counter")}, {"name": "b", "scorer": "counter"}]
    runs = build_runs({"stage": {"counter": {"kind": Counter}}, "run": tables})
    train(runs, users())
    writings = [writing for user in users() for writing in user.writings]
    assert scores(runs, "tea") == [sum(has_tea(writings))]
    runs.runs.reverse()
    assert scores(runs, "tea") == [len(writings)]


def test_held_out_scores_rest_between_relevant_writings():
    cnn = {"kind": "classify", "classifier": {"kind": "cnn", "epochs": 1}, "vectors": True}
    rnn = {"kind": "history-rnn", "encoder": cnn, "epochs": 1}
    stage, training = runs_of(filtered(rnn, otherwise=-1)).runs[0].scorer, Training(users())
    for user, found in zip(
        training.users, training.by_user(fit(stage, training).scores), strict=True
    ):
        assert (np.diff(found, prepend=-1) != 0).tolist() == has_tea(user.writings)


def test_an_nli_filter_is_stored_with_the_scorer_behind_it(nli):
    relevance = {"kind": "zero-shot", "model": nli, "description": "gloom", "others": "tea"}
    rnn = {"kind": "history-rnn", **SMALL, "epochs": 2, "encoder": "cnn"}
    cnn = {"kind": "classify", "classifier": {"kind": "cnn", "epochs": 1}, "vectors": True}
    runs = runs_of(filtered(rnn, by=relevance, threshold=0.01), cnn=cnn)
    save_models(runs, train(runs, users(8, 3)), Path("models"))
    loaded = load_models(Path("models"))
    assert scores(loaded, *TEXTS) == scores(runs, *TEXTS)
    assert loaded.fingerprints().items() > runs.fingerprints().items()
    assert check_runs(loaded) == []


def test_a_filter_that_leaves_too_little_says_so():
    with pytest.raises(InputError, match=r"behind the filter.*lower its 'threshold'"):
        train(runs_of(filtered(Counter, threshold=2)), users())


def test_the_zero_shot_preset_has_no_condition_of_its_own():
    with pytest.raises(InputError, match="stage 'condition': its 'description' is empty"):
        read_runs("zero-shot")


def test_the_zero_shot_preset_plays_untrained(encoder, nli):
    settings = {"description": "gloom", "model": encoder, "int8": False}
    overrides = {f"condition.{name}": value for name, value in settings.items()}
    overrides["entailed.scorer"] = {"kind": "zero-shot", "like": "condition", "model": nli}
    runs = read_runs("zero-shot", overrides)
    assert list(Path().iterdir()) == []
    assert (len(runs.runs), runs.untrained, check_runs(runs)) == (5, [], [])
    assert scores(runs, "gloom") > scores(runs, "chess")
