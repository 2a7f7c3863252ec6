from pathlib import Path

import numpy as np
import pytest

from erisk_runs import InputError, Writing
from erisk_runs.checks import check_runs, check_scorer
from erisk_runs.classifiers.vocabulary import Reading, Vocabulary, clean
from erisk_runs.core.engine import Engine
from erisk_runs.core.folds import Training
from erisk_runs.core.stepping import fit
from erisk_runs.fitting.train import train
from erisk_runs.runs_file import read_runs
from erisk_runs.runs_file.models import load_models, save_models
from tests.classifiers.support import SMALL, runs_of, scores, users

RNN = {"kind": "history-rnn", **SMALL, "epochs": 6}
CNN = {"kind": "classify", "classifier": {"kind": "cnn", **SMALL, "epochs": 4}, "vectors": True}


def test_cleaning():
    assert clean("I'm at 42 KG, and the señor_x won't EAT!") == ["señor", "won", "eat"]


def test_only_the_words_of_greatest_tfidf_are_read():
    vocabulary = Vocabulary.learn(Reading(vocabulary=2), ["gloom", "gloom tea", "chess", "tea bus"])
    assert vocabulary.units == ["gloom", "tea"]
    assert vocabulary.numbers("Tea, chess and gloom").tolist() == [2, 1]


@pytest.mark.parametrize("settings", [{"window": 8}, {"window": 3, "encoder": CNN}])
def test_a_history_is_read_through_a_bounded_window(settings):
    runs = runs_of(RNN | settings | {"bidirectional": True})
    train(runs, users())
    gloomy, calm, forgotten = (
        scores(runs, *[f"{first} tea"] * 4, *[f"{then} tea"] * 4)[-1]
        for first, then in [("gloom", "gloom"), ("chess", "chess"), ("gloom", "chess")]
    )
    assert gloomy > 0.5 > calm == pytest.approx(forgotten)
    engine, sizes = Engine(runs), []
    for number in range(12):
        engine.adopt(engine.play([Writing("someone", number, text="gloom tea")]))
        sizes.append(len(engine.memory.states["someone"]["history-rnn"]))
    assert sizes[0] < sizes[4] == sizes[-1]


@pytest.mark.parametrize("settings", [{"window": 8}, {"window": 3, "encoder": CNN}])
def test_held_out_scores_are_those_of_a_campaign_that_never_met_the_user(settings):
    training = Training(users(), folds=2)
    held_out = fit(runs_of(RNN | settings).runs[0].scorer, training).scores
    runs = runs_of(RNN | settings)
    train(runs, [u for u, fold in zip(training.users, training.fold, strict=True) if fold == 0])
    user = np.flatnonzero(training.fold == 1)[-1]
    live = scores(runs, *(writing.text for writing in training.users[user].writings))
    assert live == pytest.approx(training.by_user(held_out)[user], abs=1e-3)


def test_they_pass_the_checks():
    quick = {"epochs": 1, "cell": "lstm", "bidirectional": True}
    check_scorer("history-rnn", **quick)
    check_scorer("history-rnn", encoder=CNN, **quick)


def test_an_encoder_without_vectors_is_refused():
    with pytest.raises(InputError, match="vectors = true"):
        runs_of(RNN | {"encoder": CNN | {"vectors": False}})


def test_the_preset_trains_sweeps_its_thresholds_and_is_stored(encoder):
    words = {"kind": "cnn", "pretrained": encoder, "freeze_embeddings": True, "epochs": 3}
    runs = read_runs("uc3m", {"a.classifier": words, "b.pretrained": encoder, "training.folds": 2})
    findings = train(runs, users(12, 4))
    assert [run.name for run in runs.runs] == list("ABCDE")
    assert all(run.policy.threshold in run.search["threshold"] for run in runs.runs)
    save_models(runs, findings, Path("models"))
    loaded = load_models(Path("models"))
    writings = [user.writings[0] for user in users(4, seed=1)]
    before, after = (Engine(r).play(writings).answers.scores for r in (runs, loaded))
    assert np.array_equal(before, after)
    assert check_runs(loaded) == []
