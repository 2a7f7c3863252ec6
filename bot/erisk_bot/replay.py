"""A campaign without a server: the same engine and the same journal."""

import random
import time
from collections.abc import Sequence
from pathlib import Path

from erisk_bot import logs
from erisk_bot.entry import Entry
from erisk_bot.journal.writer import Journal
from erisk_bot.settings import known_token
from erisk_runs import User
from erisk_runs.evaluation.scoring import outcomes_of, round_count
from erisk_runs.support.heap import rare_collections


@rare_collections()
def replay(entry: Entry, users: Sequence[User], path: Path, rounds: int | None = None) -> None:
    logs.hide(known_token(None))
    with Journal.for_replay(path) as journal:
        journal.set_facts(entry=entry.facts(path), expected_rounds=round_count(users, rounds))
        began = time.time()
        for number, outcome in enumerate(outcomes_of(entry.runs, users, rounds)):
            journal.commit_round(number, outcome, began)
            logs.skipped(number, outcome.skips)
            began = time.time()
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
