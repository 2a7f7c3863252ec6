"""The server's JSON, to and from our own types."""

import json
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any, NotRequired, TypedDict

import numpy as np
import orjson
from pydantic import ConfigDict, TypeAdapter, ValidationError

from erisk_bot.corpus.dates import parse_date
from erisk_bot.settings import Feed
from erisk_runs import InputError, Message, Thread, Writing
from erisk_runs.engine import Answers
from erisk_runs.writing import tidy

ROUNDS_HEADER = "x-erisk-rounds"  # our mock announces its length; no real server does


class Malformed(Exception):
    """A body that is not what the protocol says. The message quotes none of it."""


@dataclass(frozen=True)
class Round:
    number: int
    writings: list[Writing]


class _Post(TypedDict):
    nick: str
    number: int
    title: NotRequired[Any]
    content: NotRequired[Any]
    date: NotRequired[Any]


class _Comment(TypedDict, total=False):
    commentId: Any
    author: Any
    date: Any
    body: Any
    parent: Any


class _Discussion(TypedDict):
    targetSubject: str
    number: int
    submissionId: NotRequired[Any]
    author: NotRequired[Any]
    date: NotRequired[Any]
    title: NotRequired[Any]
    body: NotRequired[Any]
    comments: NotRequired[list[_Comment] | None]


_POSTS = TypeAdapter(list[_Post], config=ConfigDict(coerce_numbers_to_str=True))
_DISCUSSIONS = TypeAdapter(list[_Discussion], config=ConfigDict(coerce_numbers_to_str=True))


def parse(body: bytes) -> Any:
    """The standard parser, since faster ones refuse a text that was cut inside an emoji."""
    try:
        return json.loads(body.decode("utf-8-sig", errors="replace"))
    except ValueError, RecursionError:
        raise Malformed("a reply that is not JSON") from None


def read_round(body: bytes, feed: Feed) -> Round | None:
    """A round, or None for `[]`."""
    try:
        if feed == "writings":
            writings = [_from_post(post) for post in _POSTS.validate_python(parse(body))]
        else:
            writings = [_from_discussion(d) for d in _DISCUSSIONS.validate_python(parse(body))]
    except ValidationError as error:
        problem = error.errors()[0]
        steps = (f"item {s + 1}" if isinstance(s, int) else f"'{s}'" for s in problem["loc"])
        cause = ": ".join([*steps, problem["msg"]])
        raise Malformed(f"JSON that is no round of {feed} ({cause})") from None
    if not writings:
        return None
    by_nick = {writing.nick: writing for writing in writings}
    if len(by_nick) < len(writings) and any(by_nick[w.nick] != w for w in writings):
        raise Malformed("a round with two different writings of one user")
    if len({writing.number for writing in writings}) > 1:
        raise Malformed("a round whose writings have different numbers")
    return Round(writings[0].number, list(by_nick.values()))


def write_round(round: Round, feed: Feed) -> bytes:
    to_item = _to_post if feed == "writings" else _to_discussion
    return orjson.dumps([to_item(writing, round.number) for writing in round.writings])


class AnswerWriter:
    """Spells answers. What stands before each score is spelt anew only when a decision changes."""

    def __init__(self) -> None:
        self._heads = np.empty((0, 2), dtype=object)  # by user and decision
        self._spelt: dict[int, tuple[bytes, list[bytes]]] = {}  # by run, for its last decisions

    def write(self, answers: Answers, run: int) -> bytes:
        """The users must begin with those of the earlier calls."""
        decisions = answers.decisions[run].tobytes()
        if run not in self._spelt or self._spelt[run][0] != decisions:
            self._spelt[run] = decisions, self._around_scores(answers, run)
        parts = self._spelt[run][1]
        parts[1::2] = _spelt_scores(answers.scores[run].tobytes())
        return b"".join(parts)

    def _around_scores(self, answers: Answers, run: int) -> list[bytes]:
        """The answer's parts, with every other one left for a score."""
        if newcomers := answers.nicks[len(self._heads) :]:
            head = b'},{"nick":%b,"decision":%d,"score":'
            heads = [[head % (orjson.dumps(nick), d) for d in (0, 1)] for nick in newcomers]
            self._heads = np.vstack([self._heads, np.array(heads, dtype=object)])
        parts = [b"}]"] * (2 * len(answers.nicks) + 1)
        parts[:-1:2] = np.where(answers.decisions[run], self._heads[:, 1], self._heads[:, 0])
        parts[0] = b"[" + parts[0].removeprefix(b"},")
        return parts


@lru_cache(1)  # runs that share a scorer often share their scores
def _spelt_scores(packed: bytes) -> list[bytes]:
    return orjson.dumps(np.frombuffer(packed), option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].split(b",")


def _from_post(post: _Post) -> Writing:
    title, text = _text(post.get("title")), _text(post.get("content"))
    return Writing(post["nick"], post["number"], _date(post.get("date")), title, text)


def _from_discussion(discussion: _Discussion) -> Writing:
    nick = discussion["targetSubject"]

    def message(item: Any, key: str) -> Message:
        author, parent = _text(item.get("author")), _text(item.get("parent")) or None
        date, text = _date(item.get("date")), _text(item.get("body"))
        return Message(_text(item.get(key)), author, parent, date, text, author == nick)

    comments = (message(comment, "commentId") for comment in discussion.get("comments") or ())
    thread = Thread(
        _text(discussion.get("title")), (message(discussion, "submissionId"), *comments)
    )
    return Writing.from_thread(nick, discussion["number"], thread)


def _to_post(writing: Writing, number: int) -> dict[str, Any]:
    return {
        "number": number,
        "nick": writing.nick,
        "title": writing.title,
        "content": writing.text,
        "date": writing.date or "",
    }


def _to_discussion(writing: Writing, number: int) -> dict[str, Any]:
    def item(message: Message, key: str) -> dict[str, Any]:
        author = writing.nick if message.is_target else message.author
        return {key: message.id, "author": author, "date": message.date, "body": message.text}

    alone = Message(
        f"{writing.nick}-{number}", writing.nick, None, writing.date, writing.text, True
    )
    thread = writing.thread or Thread(writing.title, (alone,))
    return item(thread.messages[0], "submissionId") | {
        "number": number,
        "targetSubject": writing.nick,
        "title": thread.title,
        "comments": [item(m, "commentId") | {"parent": m.parent} for m in thread.messages[1:]],
    }


def _text(value: Any) -> str:
    return "" if value is None else tidy(str(value))


def _date(value: Any) -> datetime | None:
    """No answer should wait on a date that cannot be read."""
    try:
        return parse_date(value)
    except InputError, ValueError, OverflowError:
        return None
