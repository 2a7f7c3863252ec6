"""Several corpora as one, in which different people have different nicks."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from erisk_bot.corpus.notes import Notes
from erisk_bot.corpus.part import Part
from erisk_runs.writing import Thread, User, Writing

_TELLING_LENGTH = 5  # shorter histories can be the same by chance


def join(parts: Sequence[Part], notes: Notes) -> tuple[list[User], dict[str, int]]:
    """The users in nick order, and every label."""
    namesakes: defaultdict[str, list[User]] = defaultdict(list)
    for part in parts:
        for nick, writings in part.histories.items():
            if writings:
                _admit(User(nick, part.labels.get(nick), writings), namesakes[nick], notes)
    users = {nick: first for nick, (first, *_) in namesakes.items()}
    for nick, (_, *others) in namesakes.items():
        for user in others:
            free = next(name for n in count(2) if (name := f"{nick}~{n}") not in users)
            users[free] = _renamed(user, free)
            notes.add("users renamed because another corpus has their id", [free])
    ordered = [users[nick] for nick in sorted(users)]
    notes.add("users whose history opens like another's, perhaps one person", _doubles(ordered))
    truth = {n: label for part in parts for n, label in part.labels.items() if n not in users}
    truth |= {user.nick: user.label for user in ordered if user.label is not None}
    return ordered, dict(sorted(truth.items()))


def _admit(user: User, namesakes: list[User], notes: Notes) -> None:
    for n, known in enumerate(namesakes):
        if known.writings == user.writings and {known.label, user.label} != {0, 1}:
            namesakes[n] = user if known.label is None else known
            notes.add("users given more than once, read once", [user.nick])
            return
    namesakes.append(user)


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
