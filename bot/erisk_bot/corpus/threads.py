"""Threads in the JSON shape of the 2025-2026 collections, read and written."""

import json
import sys
from collections.abc import Iterator
from typing import Any

from erisk_bot.corpus.layout import nick_in
from erisk_bot.corpus.notes import Notes
from erisk_bot.corpus.part import Draft
from erisk_bot.formats.dates import DateParser, date_parser, parse_date
from erisk_bot.formats.files import File, reading
from erisk_bot.formats.values import parse_flag, parse_text
from erisk_runs.errors import InputError, at
from erisk_runs.writing import Message, Thread, Writing


def read_threads(file: File, notes: Notes) -> Iterator[tuple[str, list[Draft]]]:
    """The file's one user, with a writing for each thread in the file's order."""
    nick = nick_in(file.name)
    with reading(file.place):
        records = json.loads(file.read(), strict=False)
    if not isinstance(records, list):
        raise InputError(f"{file.place}: expected a JSON list of threads")
    dates = date_parser(_dates(records))
    drafts = []
    for number, record in enumerate(records, 1):
        with at(f"{file.place}, thread {number}"):
            thread = parse_thread(record, nick, dates)
        if not any(message.is_target for message in thread.messages):
            notes.add("threads in which no message is the target's", [nick])
        if any(message.author == nick and not message.is_target for message in thread.messages):
            notes.add("threads with a message by the user that is not marked as target", [nick])
        own = Writing.from_thread(nick, 0, thread)
        drafts.append(Draft(own.date, own.title, own.text, thread))
    yield nick, drafts


def parse_thread(record: object, nick: str, dates: DateParser = parse_date) -> Thread:
    posts = _posts(record)
    if not posts:
        raise InputError("expected an object with a 'submission' and a list of 'comments'")
    messages = [_message(post, nick, n == 0, dates) for n, post in enumerate(posts)]
    return Thread(parse_text(posts[0].get("title"), "title"), tuple(messages))


def thread_record(thread: Thread) -> dict[str, object]:
    """What `parse_thread` reads back as the same thread."""

    def common(message: Message) -> dict[str, object]:
        return {
            "user_id": message.author,
            "created_utc": message.date.isoformat() if message.date else None,
            "body": message.text,
            "target": message.is_target,
        }

    opening, *comments = thread.messages
    return {
        "submission": {"submission_id": opening.id, "title": thread.title, **common(opening)},
        "comments": [{"comment_id": c.id, "parent_id": c.parent, **common(c)} for c in comments],
    }


def _posts(record: object) -> list[dict[str, Any]]:
    """The opening post and the comments, or nothing if the record has another shape."""
    if not isinstance(record, dict) or not isinstance(record.get("comments") or [], list):
        return []
    posts: list[Any] = [record.get("submission"), *(record.get("comments") or [])]
    return posts if all(isinstance(post, dict) for post in posts) else []


def _dates(records: list[object]) -> Iterator[object]:
    return (post.get("created_utc") for record in records for post in _posts(record))


def _message(post: dict[str, Any], nick: str, opens: bool, dates: DateParser) -> Message:
    author = parse_text(post.get("user_id"), "user_id")
    marked = parse_flag(post.get("target"), "target")
    is_target = author == nick if marked is None else bool(marked)
    return Message(
        id=parse_text(post.get("submission_id" if opens else "comment_id"), "id"),
        author=nick if is_target else sys.intern(author),
        parent=None if opens else parse_text(post.get("parent_id"), "parent_id") or None,
        date=dates(post.get("created_utc")),
        text=parse_text(post.get("body"), "body"),
        is_target=is_target,
    )
