from pathlib import Path

import numpy as np
import pytest

from erisk_runs import InputError
from erisk_runs.checks import check_scorer
from erisk_runs.classifiers import Post, build_classifier
from tests.classifiers.support import LABELS, examples, runs_of, scores, tiny_nli

TEXTS = ["gloom and rain", "chess"]


def answers(model, text, topic):
    """The model's own probabilities, by the name of its outputs."""
    from transformers import pipeline

    pair = {"text": text, "text_pair": f"This text is about {topic}."}
    found = pipeline("text-classification", str(model), device="cpu")(pair, top_k=None)
    return {answer["label"].lower(): answer["score"] for answer in found}


@pytest.mark.parametrize(
    "names",
    [
        ("contradiction", "ENTAILMENT", "neutral"),
        ("entailment", "neutral", "contradiction"),
        ("not_entailment", "entailment"),
    ],
)
def test_zero_shot_finds_entailment_by_its_name(encoder, names):
    model = tiny_nli(Path("nli"), encoder, names)
    classifier = build_classifier({"kind": "zero-shot", "model": "nli", "bfloat16": False})
    classifier.fit(*examples(3))
    entailed = np.array([answers(model, TEXTS[0], label)["entailment"] for label in LABELS])
    assert entailed.max() > 1.01 * entailed.min()
    assert classifier.predict([Post(TEXTS[0])])[0] == pytest.approx(entailed / entailed.sum(), 1e-3)


def test_the_scorer_takes_the_likeliest_topic_against_contradiction(nli):
    runs = runs_of({"kind": "zero-shot", "model": nli, "description": "gloom; garden, "})
    found = [answers(nli, TEXTS[0], topic) for topic in ("gloom", "garden")]
    best = max(a["entailment"] / (a["entailment"] + a["contradiction"]) for a in found)
    assert scores(runs, TEXTS[0], "") == pytest.approx([best, 0], abs=0.02)


def test_the_scorer_weighs_the_description_against_others(nli):
    runs = runs_of({"kind": "zero-shot", "model": nli, "description": "gloom", "others": "tea"})
    gloom, tea = (answers(nli, TEXTS[0], topic)["entailment"] for topic in ("gloom", "tea"))
    assert scores(runs, TEXTS[0]) == pytest.approx([gloom / (gloom + tea)], abs=0.02)


def test_the_scorers_without_training_pass_the_checks(nli, encoder):
    check_scorer("zero-shot", model=nli, description="gloom, rain", others="chess")
    check_scorer("likeness", model=encoder, description="gloom", int8=False)


@pytest.mark.parametrize(("keep", "kept"), [("start", "a b c d e f"), ("end", "e f g h i j")])
def test_a_long_post_is_cut(encoder, keep, kept):
    settings = {"model": encoder, "max_tokens": 8, "keep": keep, "epochs": 1, "bfloat16": False}
    classifier = build_classifier({"kind": "fine-tuned", **settings})
    classifier.fit(*examples(3))
    long, short, other = classifier.vectors([*map(Post, ["a b c d e f g h i j", kept, "c d e f"])])
    assert long == pytest.approx(short, abs=1e-5) != other


@pytest.mark.parametrize(("layers", "moved"), [(0, True), (1, False)])
def test_frozen_parts_stay_as_they_were(encoder, layers, moved):
    from safetensors.numpy import load_file

    classifier = build_classifier({"kind": "fine-tuned", "model": encoder, "frozen_layers": layers})
    classifier.fit(*examples(6))
    classifier.save(Path("stored"))
    old, new = (load_file(Path(f, "model.safetensors")) for f in (encoder, "stored/model"))
    changed = {name.split(".")[0] for name in old if not np.array_equal(old[name], new[name])}
    assert changed == ({"encoder"} if moved else set())


def test_what_a_model_cannot_do_is_named(encoder, nli):
    Path("empty").mkdir()
    for settings, message in [
        ({"model": "empty"}, "cannot load the model '.*empty'"),
        ({"model": encoder}, "is no NLI model"),
        ({"descriptions": {"glom": "sadness"}}, "no label 'glom'; did you mean 'gloom'"),
        ({"descriptions": {"gloom": "rain " * 100}}, "shorten it, or raise 'max_tokens'"),
    ]:
        with pytest.raises(InputError, match=message):
            build_classifier({"kind": "zero-shot", "model": nli, **settings}).fit(*examples(3))


@pytest.mark.parametrize("kind", ["likeness", "zero-shot"])
def test_a_new_revision_of_a_model_that_is_not_stored_is_a_change(kind, encoder, nli, monkeypatch):
    def fingerprints(revision):
        for module in ("methods.transformer.encoder", "methods.zero_shot"):
            monkeypatch.setattr(f"erisk_runs.{module}.identity", lambda model: revision)
        model = {"model": encoder, "int8": False} if kind == "likeness" else {"model": nli}
        return runs_of({"kind": kind, "description": "gloom", **model}).fingerprints()

    assert fingerprints("first") == fingerprints("first") != fingerprints("second")
