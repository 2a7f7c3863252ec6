"""Playing a campaign, against a server or without one. Both have one engine and one journal."""

import random
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Unpack

import structlog

from erisk_bot import logs
from erisk_bot.api.results import evaluate
from erisk_bot.api.sources import (
    CorpusSource,
    Place,
    Reading,
    corpus_of,
    path_of,
)
from erisk_bot.campaign.entry import Entry, RunsSource
from erisk_bot.campaign.launch import launch
from erisk_bot.campaign.options import Options
from erisk_bot.conventions import JOURNAL, REPLAY_JOURNAL, Exit
from erisk_bot.journal.status import read_status
from erisk_bot.journal.writer import Journal
from erisk_bot.settings import Settings, known_token, read_settings
from erisk_runs import RANKS_AT, User
from erisk_runs.evaluation.scoring import outcomes_of, round_count
from erisk_runs.fitting import train as fitting
from erisk_runs.support.heap import frozen_heap

log = structlog.get_logger()


@logs.configured
def run(
    runs: RunsSource = None,
    models: Place | None = None,
    journal: Place = JOURNAL,
    settings: Settings | None = None,
    **options: Any,
) -> Exit:
    """Play the campaign or resume it, with `runs` that need no training or else the `models`.

    Without `settings`, they come from the environment and `.env`. `options` are `max_seconds`,
    `max_rounds`, `join_at`, `join_users`, `accept_changes`, `accept_server`, `resend`, `carry_on`
    and `overrides`.
    """
    settings = settings or read_settings(Settings)
    return launch(settings, Path(journal), runs, path_of(models), Options(**options))


def status(journal: Place = JOURNAL) -> dict[str, Any]:
    """How a campaign stands."""
    return read_status(Path(journal))


@logs.configured
def replay(
    corpus: CorpusSource,
    runs: RunsSource = None,
    models: Place | None = None,
    journal: Place = REPLAY_JOURNAL,
    *,
    overrides: Mapping[str, Any] = {},
    accept_changes: bool = False,
    users: int | None = None,
    rounds: int | None = None,
    offset: int = 0,
    ranks_at: Sequence[int] = RANKS_AT,
    **reading: Unpack[Reading],
) -> dict[str, Any]:
    """Play a corpus without a server, afresh, and give the official metrics.

    `users` takes a fixed sample of so many, and `rounds` stops early.
    """
    entry = Entry.load(runs, path_of(models), overrides, accept_changes=accept_changes)
    with closing(entry.runs):
        corpus = corpus_of(corpus, **reading)
        chosen, truth = corpus.labelled(), corpus.truth
        if users is not None:
            chosen = sample(chosen, users)
            truth = {user.nick: truth[user.nick] for user in chosen}
        if seen := fitting.count_seen(entry.runs, chosen):
            log.warning(
                f"the models were trained on {seen:,} of these {len(chosen):,} users, "
                "so the results are too good; use users that they have not seen"
            )
        _play_offline(entry, chosen, Path(journal), rounds)
    return evaluate(truth, journal, offset=offset, ranks_at=ranks_at)


@frozen_heap()
def _play_offline(
    entry: Entry, users: Sequence[User], path: Path, rounds: int | None = None
) -> None:
    logs.hide(known_token(None))
    with Journal.for_replay(path) as journal:
        journal.set_facts(entry=entry.facts(path), expected_rounds=round_count(users, rounds))
        began = time.time()
        for number, outcome in enumerate(outcomes_of(entry.runs, users, rounds)):
            journal.commit_round(number, outcome, began)
            logs.skipped(number, outcome.skips)
            began = time.time()
        journal.set_facts(finished=True, entry=entry.facts(path))  # with the libraries used since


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
