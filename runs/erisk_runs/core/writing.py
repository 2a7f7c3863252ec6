"""What people wrote, in the one shape that corpora, servers and journals are all read into."""

import hashlib
import html
import re
from dataclasses import dataclass, field
from datetime import datetime
from unicodedata import normalize

# What a site leaves in a text's place: "[deleted]", "[deleted by user]", "[ Removed by Reddit ]".
_REMOVED = re.compile(
    r"\\?\[\s*(?:deleted|removed)(?: by [^\[\]]{1,200}?(?:\[[^\[\]]+\]\(\S+\))?[. ]*)?\s*\\?\]",
    re.IGNORECASE,
)
# eRisk texts often lost an entity's ampersand: "don #39;t", "this amp; that".
_ENTITY = re.compile(r"(?:&|^| )(#\d{2,6}|amp|quot|lt|gt|nbsp);")


@dataclass(frozen=True, slots=True)
class Message:
    """A thread's opening post or one of its comments."""

    id: str
    author: str
    parent: str | None  # the id replied to, which may be missing from the thread
    date: datetime | None
    text: str = field(repr=False)
    is_target: bool


@dataclass(frozen=True, slots=True)
class Thread:
    """A discussion that the target user took part in: the opening post, then the comments."""

    title: str = field(repr=False)
    messages: tuple[Message, ...] = field(repr=False)


@dataclass(frozen=True, slots=True)
class Writing:
    """One user's own text in one round. Dates are in UTC; a comment has no title."""

    nick: str
    number: int
    date: datetime | None = None
    title: str = field(default="", repr=False)
    text: str = field(default="", repr=False)
    thread: Thread | None = field(default=None, repr=False)

    @classmethod
    def from_thread(cls, nick: str, number: int, thread: Thread) -> Writing:
        """The target's part of a thread. What others wrote stays in `thread` alone."""
        opening = thread.messages[0]
        own = [message for message in thread.messages if message.is_target]
        return cls(
            nick,
            number,
            date=own[0].date if own else opening.date,
            title=unless_removed(thread.title) if opening.is_target else "",
            text="\n\n".join(filter(None, (unless_removed(message.text) for message in own))),
            thread=thread,
        )

    @property
    def content(self) -> str:
        """Title and text together, with broken HTML entities mended and no "[removed]"."""
        joined = f"{self.title}\n{self.text}".strip()
        if "]" in joined:
            joined = f"{unless_removed(self.title)}\n{unless_removed(self.text)}".strip()
        return _ENTITY.sub(_mend, joined) if ";" in joined else joined


@dataclass(frozen=True, slots=True)
class User:
    """A history, oldest writing first and numbered from 0. Label 1 is at risk; None is unknown."""

    nick: str
    label: int | None
    writings: tuple[Writing, ...] = field(repr=False)

    def digest(self, writings: int | None = 20) -> str:
        """Tells a history by its first writings, or by all, and reveals none of it."""
        opening = "\0".join(writing.content for writing in self.writings[:writings])
        return hashlib.sha256(opening.encode(errors="replace")).hexdigest()[:16]

    def marks(self, every: int = 1) -> list[int]:
        """Digests of the nick with two texts in a row, which tell a history however it is cut."""
        pairs = zip(self.writings[::every], self.writings[1::every], strict=False)
        spelt = (f"{self.nick}\0{a.text}\0{b.text}" for a, b in pairs if a.text and b.text)
        digests = (hashlib.sha256(text.encode(errors="replace")).digest() for text in spelt)
        return [int.from_bytes(digest[:7]) for digest in digests]


def unless_removed(text: str) -> str:
    """The text, or nothing if it is only a site's notice that the text is gone."""
    return "" if _REMOVED.fullmatch(text) else text


def tidy(text: str | None) -> str:
    """Text as every reader stores it: unpadded, composed, and with no half of a surrogate pair."""
    text = (text or "").strip()
    return text if text.isascii() else normalize("NFC", text.encode(errors="replace").decode())


def _mend(entity: re.Match[str]) -> str:
    return html.unescape(f"&{entity[1]};")
