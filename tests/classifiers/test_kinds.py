"""What holds for every network."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from erisk_runs import InputError
from erisk_runs.classifiers import Post, Targets, build_classifier, load_classifier
from tests.classifiers.support import LABELS, SMALL, examples

TRANSFORMER = {"learning_rate": 0.005, "dropout": 0, "batch": 16, "freeze_embeddings": False}
KINDS = [
    {"kind": "cnn", **SMALL, "epochs": 30},
    {"kind": "cnn", **SMALL, "epochs": 30, "unit": "character", "size": 16},
    {"kind": "rnn", **SMALL, "epochs": 30},
    {"kind": "rnn", **SMALL, "epochs": 30, "attention": False, "bidirectional": True},
    {"kind": "rnn", **SMALL, "epochs": 30, "cell": "lstm", "bidirectional": True},
    {"kind": "fine-tuned", **TRANSFORMER, "epochs": 10},
    {"kind": "nli", **TRANSFORMER, "epochs": 40, "patience": 40, "batch": 8, "template": "{}"},
]
ODD = [Post(""), Post("the 42 !"), Post("駅 🚉"), Post("chess " * 50_000)]


@pytest.mark.parametrize("spec", KINDS, ids=lambda spec: spec["kind"])
def test_it_learns_takes_any_batching_and_loads_by_itself(spec, nli):
    if spec["kind"] in ("fine-tuned", "nli"):
        spec = spec | {"model": str(shutil.copytree(nli, "model"))}
    classifier = build_classifier(spec)
    classifier.fit(*examples())
    posts, truth = examples(12, seed=1)
    found = classifier.predict(posts + ODD)
    assert found[:12].argmax(axis=1).tolist() == truth.shares.argmax(axis=1).tolist()
    assert found.sum(axis=1) == pytest.approx(1)
    alone = np.vstack([classifier.predict([post]) for post in posts + ODD])
    assert alone == pytest.approx(found, abs=classifier.tolerance)
    assert classifier.predict([]).shape == (0, 3)

    classifier.save(Path("stored"))
    shutil.rmtree("model", ignore_errors=True)
    loaded = load_classifier(Path("stored").rename("moved"))
    assert loaded.labels == tuple(LABELS)
    assert np.array_equal(loaded.predict(posts + ODD), found)
    assert np.array_equal(loaded.vectors(posts), classifier.vectors(posts))
    assert {p.suffix for p in Path("moved").rglob("*.*")} <= {".json", ".safetensors", ".txt"}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("cnnn", "did you mean 'cnn'"),
        ({"size": 3}, "no kind of classifier"),
        ({"kind": "cnn", "kernal": 3}, "classifier 'cnn': unknown key 'kernal'; did you mean"),
        ({"kind": "cnn", "device": "abacus"}, "this machine has no 'abacus'"),
        ({"kind": "nli", "template": "No place for a label."}, "'template'"),
        (".", "holds no trained classifier"),
    ],
)
def test_a_bad_setting_is_named(spec, message):
    with pytest.raises(InputError, match=message):
        build_classifier(spec)


def test_a_damaged_folder_is_named():
    classifier = build_classifier({"kind": "cnn", "epochs": 1})
    classifier.fit([Post(""), Post("")], Targets.hard(["no", "yes"], [0, 1]))
    classifier.save(Path("stored"))
    Path("stored/weights.safetensors").write_bytes(b"half")
    with pytest.raises(InputError, match="stored: this classifier is damaged"):
        load_classifier(Path("stored"))
