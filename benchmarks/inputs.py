"""Larger corpora for timing, dealt from the text of a real one. Their labels mean nothing.

python -m benchmarks.inputs SHAPE CORPUS FOLDER
"""

import random
import sys
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from pathlib import Path

from erisk_bot.corpus import read_corpus
from erisk_bot.corpus.exporting import write_corpus
from erisk_runs import Message, Thread, User, Writing
from erisk_runs.support.heap import rare_collections

THREAD_ROUNDS = 500
COMMENTS = 5_200_000
LONGEST_THREAD = 5_093
START = datetime(2020, 1, 1, tzinfo=UTC)


def tenfold(users: list[User]) -> list[User]:
    return [replace(user, nick=f"{user.nick}x{copy}") for user in users for copy in range(10)]


def even(users: list[User], count: int, rounds: int) -> list[User]:
    """Everyone writes in every round, so that all rounds are the same work."""
    writings = (replace(writing, date=START) for writing in _endless(users))
    return [
        User(f"subject{n}", int(n % 8 == 0), tuple(islice(writings, rounds))) for n in range(count)
    ]


def threads(users: list[User]) -> list[User]:
    """Each writing opens a thread, with as many comments in all as a real collection has."""
    draw, others = random.Random(0), _endless(users)
    mean = COMMENTS / sum(min(len(user.writings), THREAD_ROUNDS) for user in users)

    def threaded(own: Writing) -> Writing:
        date = START + timedelta(days=own.number)
        count = LONGEST_THREAD if draw.random() < 1e-4 else round(draw.expovariate(1 / mean))
        comments = (
            Message(f"c{n}", other.nick + "x", "s", date, other.text, False)
            for n, other in enumerate(islice(others, count))
        )
        opening = Message("s", own.nick, None, date, own.text, True)
        return replace(own, thread=Thread(own.title, (opening, *comments)))

    return [replace(u, writings=tuple(map(threaded, u.writings[:THREAD_ROUNDS]))) for u in users]


def _endless(users: list[User]) -> Iterator[Writing]:
    return cycle([writing for user in users for writing in user.writings])


@rare_collections()
def main(shape: str, corpus: str, folder: str) -> None:
    """`shape` is tenfold, threads or USERSxROUNDS."""
    users = list(read_corpus([Path(corpus)]).users)
    deal = {"tenfold": tenfold, "threads": threads}.get(shape)
    write_corpus(deal(users) if deal else even(users, *map(int, shape.split("x"))), Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
