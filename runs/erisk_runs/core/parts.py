"""What a stage may read in place of a user's own writing: a part of its thread, or several."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import Literal

from erisk_runs.core.writing import Message, Thread, Writing, unless_removed

Part = Literal["own", "opening", "parent", "replies", "others", "context"]

OPENING_CHARACTERS, CONTEXT_CHARACTERS = 1000, 2400  # so that a huge thread costs no more

_REDDITS_PREFIX = re.compile(r"^t[13]_")  # which a parent's id may have, and the message's lack


def part_of(writing: Writing, part: Part) -> str:
    """The text of a part. Without a thread, all but the user's own are blank."""
    if part == "own":
        return writing.content
    if not (thread := writing.thread):
        return ""
    if part == "context":
        return _context(thread)
    messages = _messages(thread, part)
    title = thread.title if messages and messages[0] is thread.messages[0] else ""
    return "\n\n".join(filter(None, map(unless_removed, [title, *(m.text for m in messages)])))


def read_as(recent: Sequence[Writing], part: Part) -> Writing:
    """The last of some writings, with the part of them all as its text, newest first.

    In that order, a stage that reads only the start of a text still reads the latest.
    """
    last, texts = recent[-1], (part_of(writing, part) for writing in reversed(recent))
    return Writing(
        last.nick, last.number, last.date, "", "\n\n".join(filter(None, texts)), last.thread
    )


def _context(thread: Thread) -> str:
    """The start of the opening post, and of what others wrote below it."""
    opening = f"{unless_removed(thread.title)}\n\n{unless_removed(thread.messages[0].text)}".strip()
    texts = [opening[:OPENING_CHARACTERS]]
    room = CONTEXT_CHARACTERS - len(texts[0])
    for message in islice(thread.messages, 1, None):
        if room <= 0:
            break
        if not message.is_target:
            texts.append(unless_removed(message.text)[:room])
            room -= len(texts[-1])
    return "\n\n".join(filter(None, texts))


def _messages(thread: Thread, part: Part) -> Sequence[Message]:
    if part == "opening":
        return thread.messages[:1]
    others = [message for message in thread.messages if not message.is_target]
    if part == "others":
        return others
    opening = thread.messages[0]

    def key(name: str | None) -> str:
        return _REDDITS_PREFIX.sub("", opening.id if name is None else name)

    own = [message for message in thread.messages if message.is_target]
    if part == "parent":
        answered = {key(message.parent) for message in own if message is not opening}
        return [message for message in others if key(message.id) in answered]
    ids = {key(message.id) for message in own}
    return [m for m in others if m is not opening and key(m.parent) in ids]
