from pathlib import Path

import numpy as np
import pytest

from erisk_runs import InputError
from erisk_runs.checks import check_scorer
from erisk_runs.classifiers import Post, build_classifier
from erisk_runs.core.folds import Training
from erisk_runs.methods.classify import at_most, by_author
from erisk_runs.runs_file import build_runs
from tests.classifiers.support import SMALL, examples, runs_of, scores, users

STORED = {"kind": "classify", "classifier": "project/topics", "label": "chess"}


def store(seed=0):
    classifier = build_classifier({"kind": "cnn", **SMALL, "epochs": 2})
    classifier.fit(*examples(), seed=seed)
    classifier.save(Path("project/topics"))
    return classifier


def test_a_stored_classifiers_column_is_the_score():
    expected = store().predict([Post("chess tea"), Post("gloom")])[:, 1]
    runs = runs_of(STORED)
    assert runs.untrained == []
    assert scores(runs, "chess tea", "gloom") == pytest.approx(expected)
    check_scorer("classify", classifier="project/topics", label="chess")


def test_a_folder_named_like_a_kind_is_still_a_folder_in_the_runs_file():
    store()
    Path("project/topics").rename("cnn")
    document = runs_of(STORED | {"classifier": "./cnn"}).describe(Path())
    assert build_runs(document).untrained == []


def test_training_it_again_is_noticed_and_a_move_is_not():
    store()
    runs = runs_of(STORED | {"cache": True})
    old, fingerprints = scores(runs, "tea"), runs.fingerprints()
    document = runs.describe(Path("project"))
    Path("project").rename("moved")
    assert build_runs(document, Path("moved")).fingerprints() == fingerprints
    store(seed=1)
    runs = runs_of(STORED | {"cache": True})
    assert runs.fingerprints() != fingerprints
    assert scores(runs, "tea") != old


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"label": None}, "needs the 'label' to score; choose from: chess, garden, gloom"),
        ({"label": "ches"}, "has no label 'ches'; did you mean 'chess'"),
        ({"classifier": "nowhere"}, "nowhere' is no folder or classifier"),
        ({"classifier": "cnn"}, "has no label 'chess'; choose from: at risk"),
    ],
)
def test_a_wrong_label_or_folder_is_named(settings, message):
    store()
    with pytest.raises(InputError, match=message):
        runs_of(STORED | settings)


def test_a_transformer_trained_on_users_passes_the_checks(encoder):
    check_scorer("classify", classifier={"kind": "fine-tuned", "model": encoder, "epochs": 1})


def test_whole_users_decide_when_to_stop_and_none_gives_more_than_its_share():
    training = Training(users(20, 6))
    rows = at_most(training, np.arange(6, 120), 4)
    assert np.bincount(training.owner[rows]).tolist() == [0] + [4] * 19
    held = by_author(training, rows)[1].reshape(19, 4)
    assert sorted(held.sum(axis=1)) == [0] * 16 + [4] * 3
