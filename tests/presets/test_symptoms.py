import json
from pathlib import Path

import pytest

from erisk_runs import InputError, Writing
from erisk_runs.checks import check_runs
from erisk_runs.core.stage import Batch
from erisk_runs.fitting.train import train
from erisk_runs.methods.symptoms import LISTS, SymptomList
from erisk_runs.runs_file import read_runs
from erisk_runs.runs_file.models import load_models, save_models
from tests.presets.support import TEST, TRAIN, results_of, stage_of

SYMPTOMS = [writing.content for writing in TRAIN[0].writings[:2]]
BATCH = Batch([Writing("a", 0, text=SYMPTOMS[1])])


@pytest.fixture
def own_list(tmp_path):
    path = tmp_path / "sleep.toml"
    path.write_text(f'description = "awake"\nsymptoms = {json.dumps(SYMPTOMS)}')
    return str(path)


@pytest.mark.parametrize("name", ["depression", "eating-disorders", "gambling", "self-harm"])
def test_a_shipped_list_is_readable_and_says_what_it_is_not(name):
    assert len(SymptomList.read(name).symptoms) > 10
    assert "not a clinical instrument" in LISTS[name].read_text()


def test_strong_uses_a_named_condition_and_explains_by_it(model, own_list, tmp_path):
    models = {f"{stage}.model": model for stage in ("tokens", "reader", "symptoms")}
    runs = read_runs("strong", models | {"reader.fine_tune": False, "symptoms.condition": own_list})
    loaded = load_models(save_models(runs, train(runs, TRAIN), tmp_path / "models"))
    assert results_of(loaded) == results_of(runs)
    assert check_runs(loaded, TEST) == []
    nearest = loaded.stages["symptoms"].explain(BATCH)[0]
    assert nearest == ("symptom", SYMPTOMS[1], pytest.approx(1, abs=0.01))


def test_likeness_gives_the_nearest_symptom_an_equal_say(model, own_list):
    plain, listed = (
        stage_of({"kind": "likeness", "model": model} | settings)
        for settings in ({"description": "awake"}, {"symptoms": own_list})
    )
    assert listed.step(BATCH).scores == pytest.approx((plain.step(BATCH).scores + 1) / 2, abs=0.01)
    assert listed.explain(BATCH)[0].text == SYMPTOMS[1]


@pytest.mark.parametrize(("kind", "setting"), [("symptoms", "condition"), ("likeness", "symptoms")])
def test_models_are_refused_after_their_list_is_edited(kind, setting, model, own_list, tmp_path):
    scorer = {"kind": kind, "model": model, setting: own_list}
    runs = read_runs({"run": [{"name": "r", "scorer": scorer}]})
    version = save_models(runs, train(runs, TRAIN), tmp_path / "models")
    load_models(version).require_unedited()
    Path(own_list).write_text('description = "awake"\nsymptoms = ["other", "words"]')
    with pytest.raises(InputError, match=r"have changed.*sleep\.toml"):
        load_models(version).require_unedited()


def test_a_path_that_is_set_in_a_preset_is_relative_to_the_user(own_list, monkeypatch):
    monkeypatch.chdir(Path(own_list).parent)
    runs = read_runs("strong", {"symptoms.condition": "sleep.toml"})
    assert runs.stages["symptoms"].sources() == [Path(own_list)]


def test_a_wrong_condition_or_list_is_refused(tmp_path):
    with pytest.raises(InputError, match="neither a file nor one of depression"):
        stage_of({"kind": "symptoms", "condition": "depresion"})
    (empty := tmp_path / "empty.toml").write_text("symptoms = []")
    with pytest.raises(InputError, match="at least 1"):
        stage_of({"kind": "symptoms", "condition": str(empty)})
