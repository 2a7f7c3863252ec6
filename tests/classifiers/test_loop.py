import numpy as np
import pytest
import torch
from safetensors.torch import load_model
from structlog.testing import capture_logs

from erisk_runs import InputError
from erisk_runs.classifiers import Post, Targets, build_classifier, hold_out
from erisk_runs.classifiers.inputs import Inputs
from erisk_runs.classifiers.loop import WEIGHTS, save_weights
from tests.classifiers.support import SMALL, examples

POSTS = [Post("gloom"), Post("chess")]


def fitted(posts, targets, held_out=None, seed=0, **settings):
    classifier = build_classifier({"kind": "cnn", **SMALL, "epochs": 40, **settings})
    classifier.fit(posts, targets, held_out, seed)
    return classifier


@pytest.mark.parametrize("loss", ["cross-entropy", "squared"])
@pytest.mark.parametrize(
    ("shares", "multi_label"), [([[0.7, 0.3], [0.2, 0.8]], False), ([[0.9, 0.6], [0.1, 0.3]], True)]
)
def test_it_learns_the_shares_of_votes(shares, multi_label, loss):
    targets = Targets(["a", "b"], np.array(shares), multi_label)
    found = fitted(POSTS, targets, loss=loss, epochs=150).predict(POSTS)
    assert found == pytest.approx(targets.shares, abs=0.02)


@pytest.mark.parametrize(("balance", "expected"), [(0, 0.1), (1, 0.5)])
def test_balance_gives_a_rare_label_its_weight(balance, expected):
    targets = Targets.hard(["usual", "rare"], [0] * 9 + [1])
    classifier = fitted(POSTS[:1] * 10, targets, np.zeros(10, bool), balance=balance, epochs=100)
    assert classifier.predict(POSTS[:1])[0, 1] == pytest.approx(expected, abs=0.02)


def test_it_stops_when_held_out_posts_get_worse_and_keeps_the_best_epoch():
    targets, held_out = Targets.hard(["a", "b"], [0, 1, 1, 0]), np.arange(4) >= 2
    with capture_logs() as logs:
        classifier = fitted(POSTS * 2, targets, held_out, patience=4)
    losses = [entry["loss"] for entry in logs]
    assert len(losses) == np.argmin(losses) + 1 + 4 < 40
    kept = -np.log(classifier.predict(POSTS)[[0, 1], [1, 0]]).mean()
    assert kept == pytest.approx(min(losses), abs=1e-3) != losses[-1]


def test_the_seed_decides_the_model():
    posts, targets = examples()
    first, again, other = (fitted(posts, targets, seed=s, epochs=1, dropout=0.3) for s in (1, 1, 2))
    assert np.array_equal(first.predict(posts), again.predict(posts))
    assert not np.allclose(first.predict(posts), other.predict(posts))


def test_divergence_is_reported():
    with pytest.raises(InputError, match="training diverged"):
        fitted(*examples(), learning_rate=1e30)


def test_an_epoch_has_each_example_once_with_little_padding():
    random = np.random.default_rng(0)
    inputs = Inputs(random.integers(1, 100, 2000), dict)
    batches = inputs.shuffled(np.arange(2000), 16, random)
    assert sorted(np.concatenate(batches)) == list(range(2000))
    assert sum(len(b) * inputs.lengths[b].max() for b in batches) < 1.05 * inputs.lengths.sum()


def test_a_rare_label_is_never_held_out_whole():
    held = hold_out(Targets.hard(["usual", "rare"], [0] * 50 + [1]), seed=0)
    assert (held[:50].sum(), held[50]) == (5, False)


def test_weights_that_are_views_of_one_block_are_saved(tmp_path):
    """As cuDNN leaves a recurrent layer's."""
    network, block = torch.nn.Linear(2, 1), torch.arange(3.0)
    network.weight.data, network.bias.data = block[:2].view(1, 2), block[2:]
    save_weights(network, tmp_path)
    load_model(loaded := torch.nn.Linear(2, 1), tmp_path / WEIGHTS)
    assert (loaded.weight.tolist(), loaded.bias.tolist()) == ([[0, 1]], [2])
