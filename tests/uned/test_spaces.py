"""Vectors whose axes are learnt anew in each fold."""

import numpy as np
import pytest

from erisk_runs import InputError
from erisk_runs.core.folds import Histories, Training
from erisk_runs.core.stepping import fit, play, played
from tests.presets.support import TRAIN, stage_of


@pytest.fixture(params=["exemplars", "classify"])
def encoder(request, model):
    dan = {"kind": "dan", "tokens": {"kind": "tokens", "model": model}}
    return {
        "exemplars": {"encoder": dan, "steps": 5, "relabel": False},
        "classify": {"classifier": {"kind": "cnn", "epochs": 1}, "vectors": True, "last": 2},
    }[request.param] | {"kind": request.param}


def test_a_learner_gets_each_fold_s_own_axes_and_then_the_campaign_s(encoder):
    stage, training = stage_of({"kind": "meaning", "encoder": encoder}), Training(TRAIN)
    fit(stage, training)
    source = stage.encoder
    for fold in training.folds():
        held_out = training.outputs[source].vectors[fold.held]
        assert np.allclose(
            source.vectors_for(training, fold.number)[fold.held], held_out, atol=1e-3
        )
    assert np.allclose(
        source.vectors_for(training, None), play(source, training).vectors, atol=1e-3
    )
    labels = training.positive[training.owner]
    scores = played(stage, Histories(TRAIN)).scores
    assert scores[labels].mean() > scores[~labels].mean()


def test_a_stage_that_would_mix_the_folds_axes_is_refused(encoder):
    for table in (
        {"kind": "meaning", "encoder": {"kind": "profile", "of": encoder}},
        {"kind": lambda writings, vectors: vectors[:, 0], "inputs": {"vectors": encoder}},
    ):
        with pytest.raises(InputError, match="other axes in each fold"):
            stage_of(table)
