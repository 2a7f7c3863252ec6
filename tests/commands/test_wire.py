import json
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from erisk_bot.protocol import wire
from erisk_runs import Writing
from erisk_runs.core.engine import Answers
from tests.support import make_users

POST = {"id": 7, "number": 3, "nick": "a", "title": "    ", "content": "hi", "date": ""}


def read(items, feed="writings"):
    return wire.read_round(json.dumps(items).encode(), feed)


def test_writings_as_servers_send_them():
    dated = POST | {"date": "2017-05-01T10:15:00.000+0200"}
    odd = POST | {"nick": "b", "title": None, "content": "cut \ud83d", "date": "soon"}
    when = datetime(2017, 5, 1, 8, 15, tzinfo=UTC)
    writings = [Writing("a", 3, when, "", "hi"), Writing("b", 3, None, "", "cut ?")]
    assert read([dated, odd, dated]) == wire.Round(3, writings)
    assert read([]) is None


def test_a_thread_gives_the_targets_own_text_alone():
    comments = [
        {"commentId": "c1", "author": "a", "body": "mine", "parent": "s1"},
        {"commentId": "c2", "author": "deleted_user", "body": "theirs", "parent": "gone"},
        {"commentId": "c3", "author": "a", "body": "[deleted]", "parent": "c2"},
    ]
    thread = {"submissionId": "s1", "author": "z", "title": "Theirs", "body": None, "number": 0}
    items = [thread | {"targetSubject": nick, "comments": comments} for nick in "ab"]
    own, silent = read(items, "discussions").writings
    assert (own.nick, own.content, silent.nick, silent.content) == ("a", "mine", "b", "")
    assert [(m.parent, m.is_target) for m in own.thread.messages] == [
        (None, False),
        ("s1", True),
        ("gone", False),
        ("c2", True),
    ]


@pytest.mark.parametrize("feed", ["writings", "discussions"])
def test_a_round_survives_the_wire(feed):
    sent = wire.Round(1, [user.writings[1] for user in make_users(threads=feed == "discussions")])
    assert wire.read_round(wire.write_round(sent, feed), feed) == sent


@pytest.mark.parametrize(
    "body",
    [
        b"<html>private</html>",
        b'[{"nick": "a", "number": 0, "content": "private',
        b'{"error": "private"}',
        json.dumps([{"nick": nick, "content": "private"} for nick in "ab"]).encode(),
        b"null",
        b'["private"]',
        json.dumps([{"user": "a", "number": 0, "content": "private"}] * 2).encode(),
        b'[{"nick": "a", "number": 0, "text": "private"}]',
    ],
)
def test_what_is_no_round_is_refused_and_not_quoted(body):
    with pytest.raises(wire.Malformed) as refusal:
        wire.read_round(body, "writings")
    assert "private" not in str(refusal.value)


THREAD = {"targetSubject": "a", "number": 0, "author": "a", "body": None}


def test_odd_threads_cost_only_themselves():
    items = [THREAD, {"number": 0, "body": "x"}, THREAD | {"targetSubject": "b", "comments": [7]}]
    round = read(items, "discussions")
    assert [(w.nick, w.text) for w in round.writings] == [("a", ""), ("b", "")]
    assert round.oddities == (
        "item 2 has no 'targetSubject'",
        "item 3 has a comment that cannot be read",
    )


def test_of_two_writings_the_one_of_this_round_counts():
    round = read([POST | {"number": 2, "content": "old"}, POST, POST | {"nick": "b"}])
    assert (round.number, [w.text for w in round.writings]) == (3, ["hi", "hi"])


@pytest.mark.parametrize(
    ("thread", "message"),
    [
        ({"targetSubject": "a", "number": 0, "text": "x"}, "no item has 'body'.*'number', 'text'"),
        (THREAD | {"comments": [{"text": "x"}] * 4}, "no comment has 'body'.* are 'text'"),
    ],
)
def test_threads_in_a_changed_format_are_named(thread, message):
    with pytest.raises(wire.Malformed, match=message):
        read([thread], "discussions")


@given(st.lists(st.sampled_from(["\ud83d", "\\", "ud83d", "u005c", "é", '"'])).map("".join))
def test_any_nick_can_be_stored_and_goes_back_as_it_came(nick):
    (writing,) = read([POST | {"nick": nick}]).writings
    answers = Answers.empty(1).with_users([writing.nick.encode().decode()])
    assert json.loads(wire.AnswerWriter().write(answers, 0))[0]["nick"] == nick


def test_one_writer_follows_new_alerts_scores_and_users():
    writer = wire.AnswerWriter()
    for decisions, scores in [([0], [1]), ([0], [2]), ([1], [2]), ([1, 0], [2, 3])]:
        nicks = ["a", "b"][: len(scores)]
        answers = Answers(nicks, np.array([decisions], bool), np.array([scores], float))
        rows = [tuple(row.values()) for row in json.loads(writer.write(answers, 0))]
        assert rows == list(zip(nicks, decisions, scores, strict=True))


def test_an_answer_has_whole_decisions_and_exact_scores():
    answers = Answers(['a",', "é"], np.array([[True, False]]), np.array([[0.1 + 0.2, -1e-300]]))
    rows = json.loads(wire.AnswerWriter().write(answers, 0))
    assert rows == [
        {"nick": 'a",', "decision": 1, "score": 0.1 + 0.2},
        {"nick": "é", "decision": 0, "score": -1e-300},
    ]
    assert {type(row["decision"]) for row in rows} == {int}


@pytest.mark.parametrize(
    ("thread", "message"),
    [
        ({"user": "a"}, "no item has 'author'"),
        ({"author": "b", "replies": []}, "no thread of another's has 'comments'.*'replies'"),
        ({"author": "b", "comments": [{"user": "a", "body": "x"}]}, "no comment has 'author'"),
    ],
)
def test_a_round_in_which_the_users_own_words_cannot_be_found_is_a_changed_format(thread, message):
    threads = [{"targetSubject": f"a{n}", "number": 0, "body": "x", **thread} for n in range(4)]
    with pytest.raises(wire.Malformed, match=message):
        read(threads, "discussions")


def test_threads_that_their_users_opened_need_no_comments():
    threads = [{"targetSubject": n, "author": n, "number": 0, "body": "x"} for n in "abcde"]
    assert [writing.text for writing in read(threads, "discussions").writings] == ["x"] * 5
