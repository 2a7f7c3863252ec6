import json
import shutil
from pathlib import Path

import pytest

from erisk_runs import InputError
from erisk_runs.fitting.train import train
from erisk_runs.methods.words import Words
from erisk_runs.runs_file import build_runs
from erisk_runs.runs_file.models import load_models, read_record, save_models
from erisk_runs.support.hub import loading
from tests.runs.support import played, write_tokenizer
from tests.support import make_users

USERS = make_users(12)
MODELS = Path("models")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    tokens = {"kind": "tokens", "model": write_tokenizer(tmp_path_factory.mktemp("tiny"))}
    scorer = {"kind": "words", "tokens": tokens}
    document = {"training": {"seed": 4}, "run": [{"name": "r", "scorer": scorer}]}
    runs = build_runs(document)
    return runs, train(runs, USERS)


@pytest.fixture
def version(trained):
    return save_models(*trained, MODELS)


def test_a_moved_folder_answers_as_the_training_did(trained, version):
    shutil.move(MODELS, "elsewhere")
    loaded, fresh = (
        played(runs, USERS)[-1] for runs in (load_models(Path("elsewhere")), trained[0])
    )
    assert loaded.decisions.any()
    assert loaded.decisions.tolist() == fresh.decisions.tolist()
    assert loaded.scores.tolist() == fresh.scores.tolist()


def test_a_version_has_its_record_and_no_pickle(version):
    record = read_record(version)
    assert record["seed"] == 4
    assert {"python", "erisk-bot", "numpy"} <= record["libraries"].keys()
    assert record["trained_on"] == [user.digest() for user in USERS]
    suffixes = {path.suffix for path in version.rglob("*") if path.is_file()}
    assert ".safetensors" in suffixes
    assert suffixes <= {".json", ".safetensors", ".toml", ".txt"}


def test_training_again_keeps_the_earlier_version(trained, version):
    newer = save_models(*trained, MODELS)
    assert load_models(MODELS).models == newer != load_models(version).models


@pytest.mark.parametrize("error", [OSError(28, "No space left"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_earlier_models_whole(trained, version, monkeypatch, error):
    def fail(*_):
        raise error

    before = sorted(MODELS.rglob("*"))
    monkeypatch.setattr(Words, "save", fail)
    with pytest.raises(InputError if isinstance(error, OSError) else type(error)):
        save_models(*trained, MODELS)
    assert sorted(MODELS.rglob("*")) == before
    assert load_models(MODELS).models == version


@pytest.mark.parametrize(
    ("pattern", "content", "message"),
    [
        ("record.json", json.dumps({"format": 99}), "a newer erisk-bot made these models"),
        ("record.json", "{}", "missing or damaged"),
        ("record.json", '{"form', "missing or damaged"),
        ("*words/*.safetensors", "cut", "cannot load stage 'words'"),
        ("../current", "gone", "missing or damaged"),
    ],
)
def test_models_that_cannot_be_read_say_why(version, pattern, content, message):
    next(version.glob(pattern)).write_text(content)
    with pytest.raises(InputError, match=message):
        load_models(MODELS)


def test_a_runs_file_may_name_trained_stages(version):
    run = {"name": "new", "scorer": "words", "policy": {"kind": "threshold", "threshold": 0}}
    runs = build_runs({"models": "models", "run": [run]})
    assert not runs.untrained
    stored = played(load_models(MODELS), USERS)[-1]
    assert played(runs, USERS)[-1].scores.tolist() == stored.scores.tolist()
    with pytest.raises(InputError, match="the models already have a stage 'words'"):
        build_runs({"models": "models", "stage": {"words": {"kind": "ss3"}}, "run": [run]})


def test_a_gated_models_advice_is_kept():
    refusal = OSError("401 Client Error.\n\nAccess to model a/b is restricted. Please log in.")
    with pytest.raises(InputError, match="Please log in"), loading("a/b"):
        raise refusal
