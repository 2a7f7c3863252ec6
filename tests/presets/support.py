"""The demo's corpus, and presets on a tiny model that knows its words."""

import re
from dataclasses import replace

import numpy as np
import pytest

from erisk_bot.synthetic import synthetic_corpus
from erisk_runs.core.folds import Training
from erisk_runs.core.stepping import fit
from erisk_runs.evaluation.scoring import evaluate, play_through
from erisk_runs.runs_file import build_runs
from tests.tiny_models import tiny_sentence_transformer

TRAIN, TEST = synthetic_corpus("train"), synthetic_corpus("test")


@pytest.fixture(scope="package")
def model(tmp_path_factory):
    """The tiny model's folder. Caches lie beside it while it is in use."""
    folder = tmp_path_factory.mktemp("tiny")
    words = set(re.findall(r"\w+", " ".join(w.content for u in TRAIN for w in u.writings)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        patch.setenv("ERISK_CACHE", str(folder / "cache"))
        yield str(tiny_sentence_transformer(folder / "model", words, width=64))


def stage_of(table):
    return build_runs({"run": [{"name": "a", "scorer": table}]}).runs[0].scorer


def results_of(runs):
    """Each run's metrics on the test split."""
    return evaluate(play_through(runs, TEST), {user.nick: user.label for user in TEST})["runs"]


def moved_by_own_label(table):
    """How far a user's held-out output moves when their label flips, and how far others' does."""
    before = Training(TRAIN)
    user = int(np.flatnonzero(before.positive)[0])
    after = Training([replace(u, label=0) if u is before.users[user] else u for u in TRAIN])
    after.fold = before.fold
    moved = np.abs(fit(stage_of(table), before).scores - fit(stage_of(table), after).scores)
    return moved[before.owner == user].max(), moved[before.owner != user].max()
