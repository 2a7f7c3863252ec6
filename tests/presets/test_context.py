from dataclasses import replace

import numpy as np
import pytest

from erisk_runs import Message, Thread, Writing
from erisk_runs.checks import check_runs
from erisk_runs.core.parts import CONTEXT_CHARACTERS, part_of
from erisk_runs.evaluation.explanation import explain
from erisk_runs.evaluation.scoring import evaluate, outcomes_of, play_through
from erisk_runs.fitting.train import train
from erisk_runs.runs_file import read_runs
from erisk_runs.runs_file.models import load_models, save_models
from tests.presets.support import TEST, TRAIN, moved_by_own_label


def in_thread(writing, opening, own, *comments):
    others = (Message(f"c{n}", "b", "s", None, text, False) for n, text in enumerate(comments))
    first = Message("s", "b", None, None, opening, False)
    messages = first, Message("o", writing.nick, "s", None, own, True), *others
    return Writing.from_thread(writing.nick, writing.number, Thread("", messages))


def threaded(users, *, telling_words):
    """What each user wrote becomes the opening post, which they echo or merely thank for."""

    def moved(writing):
        return in_thread(writing, writing.content, writing.content if telling_words else "thanks")

    return [replace(user, writings=tuple(map(moved, user.writings))) for user in users]


def trained(name, model, users):
    runs = read_runs(name, {"tokens.model": model})
    return runs, train(runs, users)


def latency_f1(runs, users):
    results = evaluate(play_through(runs, users), {user.nick: user.label for user in users})
    return {run["name"]: run["latency_f1"] for run in results["runs"]}


def test_the_context_leaves_out_the_user_and_the_end_of_a_huge_thread():
    writing = in_thread(Writing("a", 0), "start " * 999, "mine", "[removed]", *["reply"] * 5000)
    context = part_of(writing, "context")
    assert set(context.split()[:-1]) == {"start", "star", "reply"}
    assert len(context.replace("\n", "")) == CONTEXT_CHARACTERS


def test_default_learns_from_context_alone_and_says_so(model, tmp_path):
    runs, findings = trained("default", model, threaded(TRAIN, telling_words=False))
    users = threaded(TEST, telling_words=False)
    assert latency_f1(runs, users)["balanced"] > 0.55  # alerting on all gives 0.33
    assert latency_f1(load_models(save_models(runs, findings, tmp_path)), users) == latency_f1(
        runs, users
    )
    assert check_runs(runs, users) == []
    history = next(user.writings for user in users if user.label)
    answers = [outcome.answers for outcome in outcomes_of(runs, users, len(history))]
    [(_, reasons)] = explain(runs, history, answers, 1, "balanced")[0].weightiest
    parts = {reason.text: reason.weight for reason in reasons if reason.kind == "part"}
    assert parts["context"] > abs(parts.get("own words", 0))
    assert any(reason.kind == "context word" for reason in reasons)


def test_the_svm_with_context_finds_what_the_plain_one_cannot(model):
    runs, _ = trained("baselines", model, threaded(TRAIN, telling_words=False))
    scores = latency_f1(runs, threaded(TEST, telling_words=False))
    assert scores["svm-context"] > scores["svm"] + 0.15


def test_threads_change_nothing_for_runs_that_never_met_one(model):
    runs, _ = trained("default", model, TRAIN)
    bare, full = (play_through(runs, users) for users in (TEST, threaded(TEST, telling_words=True)))
    assert np.array_equal(bare.delays, full.delays)
    assert bare.rankings[1] == pytest.approx(full.rankings[1])


def test_runs_that_learnt_from_threads_do_without_them(model):
    runs, _ = trained("default", model, threaded(TRAIN, telling_words=True))
    assert latency_f1(runs, TEST)["balanced"] > 0.65


def test_a_user_s_label_hardly_moves_their_held_out_history(model):
    """Only through the scale, which the other folds' scores decide."""
    own, others = moved_by_own_label(
        {"kind": "history", "of": [{"kind": "tokens", "model": model}]}
    )
    assert own < others
