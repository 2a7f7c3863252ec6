"""A campaign without a server: the same engine and the same journal."""

import random
import time
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from erisk_bot.campaign.monitor import log_skips
from erisk_bot.entry import Entry
from erisk_bot.journal.writer import Journal
from erisk_runs import InputError, User
from erisk_runs.engine import Engine
from erisk_runs.evaluation import rounds_of
from erisk_runs.heap import rare_collections
from erisk_runs.progress import track
from erisk_runs.recovery import StageFailure


@rare_collections()
def replay(entry: Entry, users: Sequence[User], path: Path, rounds: int | None = None) -> None:
    longest = max(len(user.writings) for user in users)
    count, engine = min(rounds or longest, longest), Engine(entry.runs)
    with Journal.for_replay(path) as journal:
        journal.set_facts(entry=entry.facts(path), expected_rounds=count)
        for number, writings in enumerate(track(islice(rounds_of(users), count), "rounds", count)):
            began = time.time()
            try:
                outcome = engine.play(writings)
            except StageFailure as failure:
                raise InputError(f"round {number}: {failure.in_full()}") from None
            journal.commit_round(number, outcome, began)
            engine.adopt(outcome)
            log_skips(number, outcome)
        journal.set_facts(finished=True)


def sample(users: Sequence[User], count: int) -> list[User]:
    """A fixed choice of users that keeps the classes' shares; a larger one holds a smaller."""
    draw = random.Random(0)
    places: dict[str, float] = {}
    for label in (1, 0, None):
        group = [user.nick for user in users if user.label == label]
        draw.shuffle(group)
        places |= {nick: place / len(group) for place, nick in enumerate(group)}
    chosen = set(sorted(places, key=places.__getitem__)[:count])
    return [user for user in users if user.nick in chosen]
