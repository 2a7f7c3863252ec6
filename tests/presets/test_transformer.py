import shutil
from pathlib import Path

import numpy as np
import pytest

from erisk_runs import InputError, Writing
from erisk_runs.checks import check_scorer
from erisk_runs.core.folds import Training
from erisk_runs.core.stage import Batch
from erisk_runs.core.stepping import fit, play
from erisk_runs.methods.transformer import runtimes
from erisk_runs.methods.transformer.encoder import Transformer
from erisk_runs.support.hardware import has_gpu
from erisk_runs.support.hub import identity
from tests.presets.support import TEST, TRAIN, stage_of

TEXTS = [writing.content for writing in TEST[0].writings] + ["awake " * 5000, "駅 🚉"]


def opened(model, **settings):
    encoder = Transformer(model=model, **settings)
    encoder.open()
    return encoder


def vectors(encoder, texts=TEXTS):
    return encoder.step(Batch([Writing("a", 0, text=text) for text in texts])).vectors


@pytest.fixture(scope="module")
def quantised(model):
    return opened(model, int8=True)


def test_vectors_are_those_of_sentence_transformers(model, quantised):
    from sentence_transformers import SentenceTransformer

    expected = SentenceTransformer(model).encode(TEXTS, normalize_embeddings=True)
    np.testing.assert_allclose(vectors(opened(model, int8=False)), expected, atol=1e-3)
    np.testing.assert_allclose(vectors(quantised), expected, atol=1e-2)


def test_a_blank_writing_is_all_zeros(quantised):
    np.testing.assert_allclose(
        np.linalg.norm(vectors(quantised, ["", "soup"]), axis=1), [0, 1], atol=1e-6
    )


def test_a_text_s_vector_is_the_same_in_any_company(quantised):
    alone = np.concatenate([vectors(quantised, [text]) for text in TEXTS])
    assert np.array_equal(alone, vectors(quantised))


def test_with_the_cache_a_text_is_encoded_once(model, quantised, monkeypatch, tmp_path):
    monkeypatch.setenv("ERISK_CACHE", str(tmp_path / "cache"))
    quantised.save(tmp_path)
    cached, encoded = Transformer(model=model, int8=True, cache=True), []
    cached.load(tmp_path)
    encode = cached._network.encode
    monkeypatch.setattr(cached._network, "encode", lambda ts: encoded.extend(ts) or encode(ts))
    vectors(cached, ["soup", "jam", "soup"])
    again = ["jam", "tea", "soup"]
    assert np.array_equal(vectors(cached, again), vectors(quantised, again))
    assert encoded == ["soup", "jam", "tea"]


def test_a_folder_s_identity_follows_its_contents_alone(model, tmp_path):
    copy = shutil.copytree(model, tmp_path / "copy")
    assert identity(copy) == identity(Path(model))
    (copy / "tokenizer.json").unlink()
    assert identity(copy) != identity(Path(model))


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(InputError, match=f"cannot load the model '.*{tmp_path.name}'"):
        opened(str(tmp_path))


def test_an_unfaithful_twin_is_refused(model, monkeypatch):
    monkeypatch.setattr(runtimes.Quantised, "encode", lambda self, texts: np.ones((len(texts), 64)))
    with pytest.raises(InputError, match="does not run in 8 bits, so set int8 = false"):
        runtimes.quantise(model)


def test_a_reader_is_fine_tuned_only_on_a_gpu_unless_told(model):
    reader = stage_of({"kind": "reader", "model": model, "int8": False})
    fit(reader, Training(TRAIN[:12]))
    assert reader.fine_tune == has_gpu()


@pytest.mark.parametrize("fine_tune", [False, True])
def test_a_reader_passes_the_common_checks(model, fine_tune):
    check_scorer("reader", model=model, fine_tune=fine_tune, int8=False)


@pytest.mark.parametrize("int8", [True, False])
@pytest.mark.parametrize("pooled", [True, False])
def test_a_prompt_goes_before_each_text_as_in_sentence_transformers(model, int8, pooled, tmp_path):
    from sentence_transformers import SentenceTransformer

    prompted = SentenceTransformer(model, prompts={"q": "awake again "}, default_prompt_name="q")
    prompted.set_pooling_include_prompt(pooled)
    prompted.save(str(tmp_path / "model"))
    for prompt in (None, "soup and jam "):
        (stored := tmp_path / str(prompt)).mkdir()
        opened(str(tmp_path / "model"), int8=int8, prompt=prompt).save(stored)
        loaded = Transformer(int8=int8, prompt=prompt)
        loaded.load(stored)
        expected = prompted.encode(TEXTS, prompt=prompt, normalize_embeddings=True)
        np.testing.assert_allclose(vectors(loaded), expected, atol=1e-2)


def test_behind_a_filter_a_reader_reads_only_the_relevant_writings(model, monkeypatch):
    def odd(writings):
        return [float(len(writing.content) % 2) for writing in writings]

    read, step = [], Transformer.step
    monkeypatch.setattr(
        Transformer, "step", lambda self, b: read.extend(b.writings) or step(self, b)
    )
    reader = {"kind": "reader", "model": model, "int8": False, "fine_tune": False}
    stage, training = (
        stage_of({"kind": "filter", "by": odd, "scorer": reader}),
        Training(TRAIN[:12]),
    )
    fit(stage, training)
    relevant = np.array(odd(training.writings), bool)
    assert np.array_equal(play(stage, training).scores != stage.otherwise, relevant)
    assert len(read) == 2 * relevant.sum()
