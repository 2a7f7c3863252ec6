"""A corpus as it was read, and the parts that every format is first read into."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from erisk_bot.formats.files import read_bytes
from erisk_bot.formats.tables import is_table
from erisk_runs.core.writing import Thread, User, Writing
from erisk_runs.support.errors import InputError, some

SPLIT_NAME = re.compile(r"(?<![a-z])(train(ing)?|test(ing)?|dev|val(idation)?)(?![a-z])", re.I)
_TELLING_LENGTH = 5  # shorter histories can be the same by chance


@dataclass(frozen=True)
class Corpus:
    name: str
    users: list[User] = field(repr=False)  # in nick order, each with at least one writing
    truth: dict[str, int] = field(repr=False)  # also of users who have no writings
    notes: list[str] = field(default_factory=list)
    splits: list[Path] = field(default_factory=list)  # of the downloads that hold several
    split_of: dict[str, str] = field(default_factory=dict, repr=False)  # by nick, if there are any
    source_of: dict[str, int] = field(default_factory=dict, repr=False)  # which path, by nick

    def labelled(self) -> list[User]:
        """The users, provided that they are of one split, all labelled, and of both classes."""
        require_one_split(self.name, self.splits)
        if unknown := [user.nick for user in self.users if user.label is None]:
            raise InputError(
                f"{self.name}: no label for {len(unknown):,} of {len(self.users):,} users "
                f"({some(unknown)}); give each a line like '{unknown[0]} 0' in the truth file, "
                "or a value in the table's label column, or take them out. A truth file that "
                "lies elsewhere is named with --truth"
            )
        if len({user.label for user in self.users}) < 2:
            raise InputError(
                f"{self.name} has one class only: every user "
                f"({some(user.nick for user in self.users)}) is labelled {self.users[0].label}; "
                "add users of the other class, or check the labels"
            )
        return self.users


def require_one_split(name: str, splits: list[Path]) -> None:
    if len(splits) > 1:
        raise InputError(several_splits(name, splits))


def is_joinable(split: Path) -> bool:
    """Whether this is a whole table that its name does not set apart for training or testing."""
    return is_table(split) and not SPLIT_NAME.search(split.name)


def several_splits(name: str, splits: list[Path]) -> str:
    joining = ". Tables that hold the same users are joined with --same-users"
    return (
        f"{name} holds several splits ({some(map(str, splits), 10)}), and one may be for testing; "
        "give each split that you mean by its own path, which may reach inside a zip or table. "
        "Where splits share a folder or a truth file, name the labels with --truth"
        + (joining if all(map(is_joinable, splits)) else "")
    )


def doubles(users: Sequence[User]) -> list[str]:
    """The users whose history opens like an earlier one's."""
    first: dict[str, str] = {}
    return [
        f"{user.nick} (like {other})"
        for user in users
        if len(user.writings) >= _TELLING_LENGTH
        and (other := first.setdefault(user.digest(), user.nick)) != user.nick
    ]


def summarise(corpus: Corpus) -> dict[str, Any]:
    """What a corpus holds, as plain data for JSON, with no writing."""
    labels = [user.label for user in corpus.users]
    lengths = [len(user.writings) for user in corpus.users]
    writings = [writing for user in corpus.users for writing in user.writings]
    dates = [writing.date for writing in writings if writing.date]
    return {
        "users": len(labels),
        "positive": labels.count(1),
        "negative": labels.count(0),
        "unlabelled": labels.count(None),
        "writings": len(writings),
        "rounds": max(lengths),
        "titled": sum(bool(writing.title) for writing in writings),
        "blank": sum(not (writing.title or writing.text) for writing in writings),
        "threads": sum(writing.thread is not None for writing in writings),
        "undated": len(writings) - len(dates),
        "first_date": min(dates).isoformat() if dates else None,
        "last_date": max(dates).isoformat() if dates else None,
        "history": {"min": min(lengths), "median": median(lengths), "max": max(lengths)},
        "splits": [str(split) for split in corpus.splits],
        "notes": corpus.notes,
    }


class Notes:
    """What is odd about a corpus, by count and name. Notes never hold a writing."""

    def __init__(self) -> None:
        self._seen: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def add(self, oddity: str, names: Iterable[str]) -> None:
        """Counts the oddity once for each name, and a name may come again."""
        self._seen[oddity].update(names)

    def lines(self) -> list[str]:
        return [
            f"{oddity} ({names.total():,}): {some(names, 10)}"
            for oddity, names in self._seen.items()
            if names
        ]


class Draft(NamedTuple):
    """A writing that has no place in a history yet."""

    date: datetime | None
    title: str
    text: str
    thread: Thread | None = None

    @classmethod
    def of(cls, writing: Writing) -> Draft:
        return cls(writing.date, writing.title, writing.text, writing.thread)


@dataclass
class Part:
    """Users among whom a nick means one person."""

    name: Path
    histories: dict[str, tuple[Writing, ...]] = field(default_factory=dict)
    labels: dict[str, int] = field(default_factory=dict)
    truths: list[Path] = field(default_factory=list)
    folders: dict[str, Path] = field(default_factory=dict)  # of each user's split, in a download
    labelled_by: dict[str, Path] = field(default_factory=dict)  # each user's truth file
    notes: Notes = field(default_factory=Notes)

    def splits(self) -> list[Path]:
        """One path, unless folder names or differing truth files show a mix of splits."""
        folders = sorted(set(self.folders.values()))
        if len(folders) < 2 <= len(self.truths) and len(set(map(read_bytes, self.truths))) > 1:
            return self.truths
        return folders or [self.name]

    def split_by_user(self) -> dict[str, Path]:
        splits = self.splits()
        by_truth = {nick: file for nick, file in self.labelled_by.items() if file in splits}
        return dict.fromkeys(self.histories, self.name) | self.folders | by_truth

    def add(self, nick: str, drafts: Sequence[Draft], *, in_order: bool = False) -> None:
        """Stores a history oldest first. An undated writing stays behind the one before it."""
        if not in_order:
            dates = [d.thread.messages[0].date if d.thread else d.date for d in drafts]
            self.notes.add("writings with no date, kept in file order", [nick] * dates.count(None))
            latest = datetime.min.replace(tzinfo=UTC)
            keys = [latest := date or latest for date in dates]
            drafts = [drafts[n] for n in sorted(range(len(drafts)), key=keys.__getitem__)]
        self.histories[nick] = tuple([Writing(nick, n, *draft) for n, draft in enumerate(drafts)])


def set_label(labels: dict[str, int], nick: str, label: int | None) -> None:
    if label is not None and labels.setdefault(nick, label) != label:
        raise InputError(f"{nick} is labelled both 0 and 1; a user has one label")
