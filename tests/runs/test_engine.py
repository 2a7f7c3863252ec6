import asyncio
import copy

import numpy as np
import pytest

from erisk_runs import InputError, Message, Thread, Writing
from erisk_runs.core.engine import Engine
from erisk_runs.core.recovery import StageFailure
from erisk_runs.runs_file import build_runs
from tests.runs.support import PLAIN, one_run, round_of, spelt

WINDOW = {"kind": "window", "size": 2, "threshold": 0.5}


def play(engine, writings, **options):
    engine.adopt(outcome := engine.play(writings, **options))
    return outcome


def two_runs(first, second):
    pairs = [("one", first, PLAIN), ("two", second, WINDOW)]
    return build_runs({"run": [{"name": n, "scorer": s, "policy": p} for n, s, p in pairs]})


def weighed(writings, weight):
    return [weight] * len(writings)


def length(writings):
    return [len(writing.text) for writing in writings]


def test_a_shared_scorer_works_once_a_round_in_nick_order():
    calls = []

    def scorer(writings):
        calls.append([writing.nick for writing in writings])
        return spelt(writings)

    outcome = play(Engine(two_runs(scorer, scorer)), round_of(b=0, a=1))
    assert calls == [["a", "b"]]
    assert outcome.answers.scores.tolist() == [[1, 0], [0.5, 0]]


def test_settings_from_python_are_plain_data_so_that_a_change_shows():
    def runs(weight):
        return one_run(scorer={"kind": weighed, "weight": weight})

    assert runs(np.float32(1)).fingerprints() != runs(np.float32(2)).fingerprints()
    with pytest.raises(InputError, match="a setting cannot be a set"):
        runs({1})


def test_users_who_never_wrote_are_no_part_of_a_relative_bar():
    runs = one_run({"kind": "relative", "threshold": 1})
    joined = Engine(runs)
    joined.add_users(["x", "y", "z"])
    play(joined, round_of(a=-9, b=-9))
    for engine in (joined, Engine(runs, joined.answers, joined.memory.states)):
        answers = engine.play(round_of(1, c=-5)).answers
        assert answers.decisions[0].tolist() == [False] * 5 + [True]


def test_alerts_are_final_scores_move_on_and_absent_users_stay():
    engine = Engine(one_run())
    play(engine, round_of(b=1, c=0.25))
    answers = play(engine, round_of(1, a=0.125, b=0)).answers
    assert answers.nicks == ["b", "c", "a"]
    assert answers.decisions.tolist() == [[True, False, False]]
    assert answers.scores.tolist() == [[0, 0.25, 0.125]]


def test_a_round_counts_only_once_it_is_adopted():
    engine = Engine(one_run(WINDOW))
    play(engine, round_of(a=0.25))
    engine.play(round_of(1, a=100, b=100))
    answers = play(engine, round_of(1, a=0.25)).answers
    assert (answers.scores.tolist(), answers.decisions.tolist()) == ([[0.25]], [[False]])


@pytest.mark.parametrize("text", ["private words", "nan"])
def test_a_wide_failure_changes_nothing_and_quotes_nothing(text):
    engine = Engine(two_runs(length, spelt))
    play(engine, round_of(**dict.fromkeys("abcdef", 0)))
    before = copy.deepcopy(engine.memory.states), engine.answers.scores.tolist()
    with pytest.raises(StageFailure, match="spelt' fails") as failure:
        engine.play(round_of(1, **dict.fromkeys("abcdef", text)))
    assert "private" not in str(failure.value)
    assert (engine.memory.states, engine.answers.scores.tolist()) == before


def test_a_bad_writing_is_skipped_by_the_runs_that_need_it():
    engine = Engine(two_runs(length, spelt))
    play(engine, round_of(a=0.5, b=0.5))
    outcome = play(engine, round_of(1, a="oops", b=1, new="oops"))
    assert [skip.nick for skip in outcome.skips] == ["a", "new"]
    assert outcome.answers.scores.tolist() == [[4, 1, 4], [0.25, 0.75, -0.75]]
    assert play(engine, round_of(2, a=1)).answers.scores[1, 0] == 0.75  # its buffer is whole


def test_a_passing_failure_is_retried_and_skips_nobody():
    failures = [ConnectionError()]

    def flaky(writings):
        if failures:
            raise failures.pop()
        return spelt(writings)

    outcome = play(Engine(one_run(scorer=flaky)), round_of(a=1))
    assert (outcome.skips, outcome.answers.scores.tolist()) == ([], [[1]])


def test_a_lone_writing_is_skipped_only_if_a_known_good_one_passes():
    down = []
    engine = Engine(one_run(scorer=lambda writings: [] if down else spelt(writings)))
    with pytest.raises(StageFailure):
        engine.play(round_of(a="oops"))
    play(engine, round_of(a=1))
    assert len(engine.play(round_of(1, a="oops")).skips) == 1
    down.append(True)
    with pytest.raises(StageFailure, match="0 scores for 1 writings"):
        engine.play(round_of(1, a=1))


def test_carrying_on_keeps_a_broken_runs_answers_and_plays_the_others():
    engine = Engine(two_runs(length, spelt))
    play(engine, round_of(**dict.fromkeys("abcde", 1)))
    outcome = play(engine, round_of(1, **dict.fromkeys("abcde", "oops")), carry_on=True)
    assert outcome.answers.scores.tolist() == [[4] * 5, [0.5] * 5]
    assert len(outcome.skips) == 5


@pytest.mark.parametrize("lowest", [-9.0, 0.0, 3.0, -1e300])
def test_users_without_a_score_rank_last_also_after_a_resume(lowest):
    runs = two_runs(length, spelt)
    engine = Engine(runs)
    play(engine, round_of(a=5, b=9, unreadable="oops"))
    engine.add_users(["joined"])
    assert engine.answers.scores[:, 3].tolist() == [0, 1.5]
    for again in (engine, Engine(runs, engine.answers, engine.memory.states)):
        lengths, means = again.play(round_of(1, a=lowest)).answers.scores
        assert lengths[3] < lengths[:3].min()
        assert means[2] == means[3] < means[:2].min()


def test_a_cancelled_scorer_is_a_failure_and_no_stop():
    def score(writings):
        raise asyncio.CancelledError

    with pytest.raises(StageFailure, match="CancelledError"):
        Engine(one_run(scorer=score)).play(round_of(a=1))


@pytest.mark.parametrize(
    "notice",
    [
        "[deleted]",
        "[removed]",
        "[deleted by user]",
        "[ Removed by Reddit ]",
        "[ Removed by moderator ]",
        "[ Removed by Reddit on account of violating the [content policy](/help/contentpolicy). ]",
    ],
)
def test_a_notice_of_removal_is_not_the_users_word(notice):
    own = [Message(str(n), "a", None, None, text, True) for n, text in enumerate([notice, "tea"])]
    in_thread = Writing.from_thread("a", 0, Thread(notice, tuple(own)))
    assert (in_thread.title, in_thread.text) == ("", "tea")
    assert Writing("a", 0, title="tea", text=notice).content == "tea"
    assert Writing("a", 0, text=f"why {notice}?").content == f"why {notice}?"
