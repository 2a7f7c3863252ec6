"""The server's JSON, to and from our own types."""

import json
from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from typing import Any

import numpy as np
import orjson

from erisk_bot.formats.dates import parse_date
from erisk_bot.protocol import nicks
from erisk_bot.settings import Feed
from erisk_runs import InputError, Message, Thread, Writing
from erisk_runs.core.engine import Answers
from erisk_runs.core.writing import tidy
from erisk_runs.support.errors import some

ROUNDS_HEADER = "x-erisk-rounds"  # the number after the last round; only our mock announces it
KEYS = {"writings": ("nick", "content"), "discussions": ("targetSubject", "body")}
UNKNOWN = -1  # the number of a round whose items do not tell it
FEW = 3  # so many threads or comments may all lack a field by chance

Item = dict[str, Any]


class Malformed(Exception):
    """A body that is not what the protocol says. The message quotes none of its values."""


@dataclass(frozen=True)
class Round:
    number: int
    writings: list[Writing]
    oddities: tuple[str, ...] = ()  # one for each item that was mended or left out

    def renumbered(self, number: int) -> Round:
        return Round(number, [replace(w, number=number) for w in self.writings], self.oddities)


def parse(body: bytes) -> Any:
    """The standard parser, since faster ones refuse a text that was cut inside an emoji."""
    try:
        text = body.decode("utf-8-sig", errors="surrogatepass")
    except UnicodeDecodeError:
        text = body.decode("utf-8-sig", errors="replace")
    try:
        return json.loads(text)
    except ValueError, RecursionError:
        raise Malformed("a reply that is not JSON") from None


def read_round(body: bytes, feed: Feed) -> Round | None:
    """A round, or None for `[]`. An odd item costs no more than itself."""
    items = parse(body)
    if not isinstance(items, list):
        raise Malformed(f"JSON that is no list of {feed}")
    if not items:
        return None
    nick_key, _ = KEYS[feed]
    items = [item if isinstance(item, dict) else {} for item in items]
    users = [_nick(item.get(nick_key)) for item in items]
    numbers = [_number(item.get("number")) for item in items]
    if missing := _missing_field(items, users, numbers, feed):
        raise Malformed(f"a changed format: {missing}")
    number = _most_given(numbers)
    to_writing = _from_post if feed == "writings" else _from_discussion
    writings: dict[str, Writing] = {}
    oddities: dict[int, str] = {}
    # Of a user's two writings, the one with the round's number counts.
    for place in sorted(range(len(items)), key=lambda place: numbers[place] != number):
        if (nick := users[place]) is None:
            oddities[place] = f"has no '{nick_key}'"
            continue
        writing = to_writing(items[place], nick, number)
        if (first := writings.setdefault(nick, writing)) is not writing and first != writing:
            oddities[place] = f"is a second writing of {nick}"
        elif numbers[place] != number or number == UNKNOWN:
            oddities[place] = "has no 'number', or not that of the others"
        elif writing.thread and len(writing.thread.messages) <= _comment_count(items[place]):
            oddities[place] = "has a comment that cannot be read"
    causes = tuple(f"item {place + 1} {oddities[place]}" for place in sorted(oddities))
    return Round(number, list(writings.values()), causes)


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
            heads = [[head % (_spelt_nick(nick), d) for d in (0, 1)] for nick in newcomers]
            self._heads = np.vstack([self._heads, np.array(heads, dtype=object)])
        parts = [b"}]"] * (2 * len(answers.nicks) + 1)
        parts[:-1:2] = np.where(answers.decisions[run], self._heads[:, 1], self._heads[:, 0])
        parts[0] = b"[" + parts[0].removeprefix(b"},")
        return parts


def _spelt_nick(nick: str) -> bytes:
    given = nicks.servers(nick)
    return orjson.dumps(nick) if given == nick else json.dumps(given).encode()


@lru_cache(1)  # runs that share a scorer often share their scores
def _spelt_scores(packed: bytes) -> list[bytes]:
    return orjson.dumps(np.frombuffer(packed), option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].split(b",")


def _missing_field(
    items: list[Item], users: list[str | None], numbers: list[int], feed: Feed
) -> str | None:
    """What a whole round lacks, and which fields came. Without it, users' words would be lost."""
    nick_key, text_key = KEYS[feed]

    def lacking(key: str, given: list[Item], what: str = "item") -> str:
        fields = dict.fromkeys(ascii(name[:30]) for item in given for name in item)
        return f"no {what} has '{key}', and the fields that came are {some(fields, 20) or 'none'}"

    if not any(text_key in item for item in items):
        return lacking(text_key, items)
    if len(items) > 1 and all(user is None for user in users):
        return lacking(nick_key, items)
    if len(items) > 1 and max(numbers) == UNKNOWN:
        return lacking("number", items)
    if feed == "writings":
        return None
    comments = [comment for item in items for comment in _comments(item)]
    commented_on = [item for item in items if item.get("author") != item.get(nick_key)]
    for key, given, what in (
        ("author", items, "item"),
        ("comments", commented_on, "thread of another's"),
        ("body", comments, "comment"),
        ("author", comments, "comment"),
    ):
        if len(given) > FEW and not any(key in item for item in given):
            return lacking(key, given, what)
    return None


def _nick(value: Any) -> str | None:
    return nicks.ours(str(value)) if type(value) in (str, int, float) else None


def _number(value: Any) -> int:
    if type(value) is not int:
        digits = str(value).strip().removesuffix(".0")
        value = int(digits) if digits.isdecimal() and len(digits) < 10 else UNKNOWN
    return value if 0 <= value < 10**9 else UNKNOWN


def _most_given(numbers: list[int]) -> int:
    counts = Counter(numbers)
    del counts[UNKNOWN]
    return next((n for n, count in counts.items() if 2 * count > counts.total()), UNKNOWN)


def _comments(item: Item) -> list[Item]:
    given = item.get("comments")
    return [c for c in given if isinstance(c, dict)] if isinstance(given, list) else []


def _comment_count(item: Item) -> int:
    """With those that cannot be read."""
    given = item.get("comments")
    return len(given) if isinstance(given, list) else int(bool(given))


def _from_post(post: Item, nick: str, number: int) -> Writing:
    title, text = _text(post.get("title")), _text(post.get("content"))
    return Writing(nick, number, _date(post.get("date")), title, text)


def _from_discussion(discussion: Item, nick: str, number: int) -> Writing:
    target = discussion["targetSubject"]

    def message(item: Item, key: str) -> Message:
        author, parent = _text(item.get("author")), _text(item.get("parent")) or None
        date, text = _date(item.get("date")), _text(item.get("body"))
        is_target = author == nick or item.get("author") == target
        return Message(_text(item.get(key)), author, parent, date, text, is_target)

    comments = (message(comment, "commentId") for comment in _comments(discussion))
    thread = Thread(
        _text(discussion.get("title")), (message(discussion, "submissionId"), *comments)
    )
    return Writing.from_thread(nick, number, thread)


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
