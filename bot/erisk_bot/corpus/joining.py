"""Several corpora as one, in which different people have different nicks."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from erisk_bot.corpus.notes import Notes
from erisk_bot.corpus.part import Part
from erisk_runs.core.writing import Thread, User, Writing

_TELLING_LENGTH = 5  # shorter histories can be the same by chance


def join(parts: Sequence[Part], notes: Notes) -> tuple[list[User], dict[str, int], dict[str, Path]]:
    """The users in nick order, every label, and the split that each user came from."""
    namesakes: defaultdict[str, list[User]] = defaultdict(list)
    came_from: defaultdict[str, list[Path]] = defaultdict(list)
    for part in parts:
        split_of = part.split_by_user()
        for nick, writings in part.histories.items():
            user = User(nick, part.labels.get(nick), writings)
            if writings and _admit(user, namesakes[nick], notes):
                came_from[nick].append(split_of[nick])
    users = {nick: first for nick, (first, *_) in namesakes.items()}
    origins = {nick: first for nick, (first, *_) in came_from.items()}
    for nick, (_, *others) in namesakes.items():
        for user, split in zip(others, came_from[nick][1:], strict=True):
            free = next(name for n in count(2) if (name := f"{nick}~{n}") not in users)
            users[free], origins[free] = _renamed(user, free), split
            notes.add("users renamed because another corpus has their id", [free])
    ordered = [users[nick] for nick in sorted(users)]
    notes.add("users whose history opens like another's, perhaps one person", _doubles(ordered))
    truth = {n: label for part in parts for n, label in part.labels.items() if n not in users}
    truth |= {user.nick: user.label for user in ordered if user.label is not None}
    return ordered, dict(sorted(truth.items())), origins


def _admit(user: User, namesakes: list[User], notes: Notes) -> bool:
    """Whether the user is new."""
    for n, known in enumerate(namesakes):
        if known.writings == user.writings and {known.label, user.label} != {0, 1}:
            namesakes[n] = user if known.label is None else known
            notes.add("users given more than once, read once", [user.nick])
            return False
    namesakes.append(user)
    return True


def _doubles(users: list[User]) -> list[str]:
    first: dict[str, str] = {}
    return [
        f"{user.nick} (like {other})"
        for user in users
        if len(user.writings) >= _TELLING_LENGTH
        and (other := first.setdefault(user.digest(), user.nick)) != user.nick
    ]


def _renamed(user: User, nick: str) -> User:
    def moved(writing: Writing) -> Writing:
        if thread := writing.thread:
            messages = (replace(m, author=nick) if m.is_target else m for m in thread.messages)
            thread = Thread(thread.title, tuple(messages))
        return replace(writing, nick=nick, thread=thread)

    return User(nick, user.label, tuple(map(moved, user.writings)))
