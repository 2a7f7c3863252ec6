import shutil
from pathlib import Path

import pytest

from erisk_runs import InputError
from erisk_runs.checks import check_scorer
from erisk_runs.runs_file import build_runs
from tests.own.support import runs_of, scores


def hugging_face(model, **settings):
    return runs_of({"kind": "hugging-face", "model": str(model), "label": "NEGATIVE", **settings})


def network_of(folder):
    from transformers import AutoModelForSequenceClassification

    return AutoModelForSequenceClassification.from_pretrained(folder)


def test_the_score_is_the_probability_of_the_named_label(classifier):
    from transformers import AutoTokenizer

    texts = ["so tired", "", "a longer text than that"]
    tokenizer, network = AutoTokenizer.from_pretrained(classifier), network_of(classifier)
    logits = [network(**tokenizer([text], return_tensors="pt")).logits[0] for text in texts]
    expected = [row.softmax(0)[1].item() for row in logits]
    assert scores(hugging_face(classifier), *texts) == pytest.approx(expected, abs=1e-5)


def test_it_passes_the_checks(classifier):
    check_scorer("hugging-face", model=str(classifier), label="NEGATIVE")


@pytest.mark.parametrize(("keep", "kept"), [("start", "a b c d e f"), ("end", "e f g h i j")])
def test_a_long_writing_is_cut(classifier, keep, kept):
    runs = hugging_face(classifier, max_tokens=8, keep=keep)
    long, short, other = scores(runs, "a b c d e f g h i j", kept, "c d e f g h")
    assert long == pytest.approx(short, abs=1e-6) != other


def test_new_weights_change_the_fingerprint_and_a_move_does_not(classifier):
    shutil.copytree(classifier, "before/model")
    runs = hugging_face("before/model", cache=True)
    old, fingerprints, document = (
        scores(runs, "x"),
        runs.fingerprints(),
        runs.describe(Path("before")),
    )
    Path("before").rename("after")
    assert build_runs(document, Path("after")).fingerprints() == fingerprints
    network = network_of(classifier)
    network.classifier.bias.data[1] += 1
    network.save_pretrained("after/model")
    runs = build_runs(document, Path("after"))
    assert runs.fingerprints() != fingerprints
    assert scores(runs, "x") > old


def test_an_id_is_pinned_to_the_commit_that_was_loaded(classifier, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(Path("hub").resolve()))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    repository, fingerprints = Path("hub/models--team--model"), []
    (repository / "refs").mkdir(parents=True)
    for commit in ("a" * 40, "b" * 40):
        shutil.copytree(classifier, repository / "snapshots" / commit)
        (repository / "refs/main").write_text(commit)
        runs = hugging_face("team/model")
        assert runs.describe(Path())["stage"]["hugging-face"]["revision"] == commit
        fingerprints.append(runs.fingerprints())
    assert fingerprints[0] != fingerprints[1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"label": "negative"}, "no label 'negative'.*NEGATIVE"),
        ({"label": None}, "needs the positive 'label'; choose from: NEGATIVE, NEUTRAL, POSITIVE"),
        ({"max_tokens": 33}, "at most 32"),
        ({"model": "./gone"}, "cannot load the model '.*gone'"),
        ({"device": "abacus"}, "abacus"),
    ],
)
def test_bad_settings_are_named_when_the_runs_are_read(classifier, settings, message):
    with pytest.raises(InputError, match=message):
        hugging_face(**{"model": classifier} | settings)


def test_a_model_without_a_trained_head_is_refused(classifier):
    shutil.copytree(classifier, "bare")
    network_of(classifier).bert.save_pretrained("bare")
    with pytest.raises(InputError, match=r"no trained classifier: it lacks classifier\.bias"):
        hugging_face("bare")
