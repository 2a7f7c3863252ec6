import shutil
from pathlib import Path

import numpy as np
import pytest

from erisk_runs.checks import check_runs
from erisk_runs.core.engine import Engine
from erisk_runs.core.sample import SAMPLE
from erisk_runs.evaluation.scoring import play_through, rounds_of
from erisk_runs.fitting.train import train
from erisk_runs.runs_file import read_runs
from erisk_runs.runs_file.models import load_models, save_models
from tests.presets.support import TEST, TRAIN, results_of


def preset(name, model):
    frozen = {"reader.model": model, "reader.fine_tune": False} if name == "strong" else {}
    return read_runs(name, {"tokens.model": model} | frozen)


@pytest.fixture(scope="module", params=["default", "strong", "baselines"])
def trained(request, model):
    runs = preset(request.param, model)
    return runs, train(runs, TRAIN)


def test_every_stage_passes_the_common_checks(trained):
    assert check_runs(trained[0], TEST) == []
    assert check_runs(trained[0]) == []


def test_five_runs_find_unseen_users_and_do_the_same_once_loaded(trained, tmp_path):
    results = results_of(trained[0])
    assert len(results) == 5
    assert results[0]["latency_f1"] > 0.65  # alerting on all gives 0.33
    assert results_of(load_models(save_models(*trained, tmp_path))) == results


def test_training_again_gives_the_same_answers(model):
    answers = []
    for runs in (preset("default", model) for _ in range(2)):
        train(runs, TRAIN)
        engine = Engine(runs)
        engine.adopt(engine.play(next(rounds_of(TEST))))
        answers.append(engine.answers.scores)
    assert np.array_equal(*answers)


@pytest.mark.parametrize("name", ["default", "baselines"])
def test_six_users_are_enough_to_train_on(name, model):
    runs = preset(name, model)
    train(runs, SAMPLE)
    assert check_runs(runs) == []


def test_strong_has_the_runs_of_default():
    default, strong = (read_runs(name).describe(Path())["run"] for name in ("default", "strong"))
    assert strong == default


def test_default_bets_on_several_scorers_and_no_run_is_wasted(model):
    runs = preset("default", model)
    train(runs, TRAIN)
    record = play_through(runs, TEST)
    assert len({scores.argsort().tobytes() for scores in record.rankings[1]}) >= 3
    assert all(delays.any() and not delays.all() for delays in record.delays)


def test_a_project_with_a_model_folder_can_move(model, tmp_path):
    runs = preset("default", str(shutil.copytree(model, tmp_path / "here/model")))
    save_models(runs, train(runs, SAMPLE), tmp_path / "here/models")
    before = load_models(tmp_path / "here/models").fingerprints()
    moved = (tmp_path / "here").rename(tmp_path / "there")
    assert load_models(moved / "models").stages["tokens"].model == moved.resolve() / "model"
    shutil.rmtree(moved / "model")
    assert load_models(moved / "models").fingerprints() == before
