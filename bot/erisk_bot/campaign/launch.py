"""From settings to an ended campaign, in a script, a notebook or the command line."""

import asyncio
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from pathlib import Path

import structlog

from erisk_bot import logs
from erisk_bot.campaign.guards import admit
from erisk_bot.campaign.loop import Campaign
from erisk_bot.campaign.options import Options
from erisk_bot.campaign.pace import Brake
from erisk_bot.campaign.webhook import notify
from erisk_bot.entry import Entry, RunsSource
from erisk_bot.exits import Exit, Failure
from erisk_bot.journal.writer import Journal
from erisk_bot.protocol.client import Client
from erisk_bot.settings import Settings
from erisk_runs.heap import rare_collections
from erisk_runs.recovery import describe

log = structlog.get_logger()


@rare_collections()
def launch(
    settings: Settings,
    journal_path: Path,
    runs: RunsSource = None,
    models: Path | None = None,
    options: Options = Options(),  # noqa: B008 (it is frozen)
    checkpoint: Callable[[str], None] = lambda step: None,
) -> Exit:
    """Play or resume a campaign. Returns FINISHED or STOPPED, and raises for anything else."""
    logs.hide(settings.token.get_secret_value())
    brake = Brake()
    try:
        with _time_limit(brake, options.max_seconds), Journal.for_campaign(journal_path) as journal:
            entry, changes = admit(journal, settings, options, runs, models)
            with closing(entry.runs):
                _record(changes, entry, journal, settings)
                campaign = Campaign(entry, journal, Client(settings), options, brake, checkpoint)
                ending = _play(campaign, brake)
            last = journal.last_round()
    except Exception as error:
        notify(settings, "failure", str(error) if isinstance(error, Failure) else describe(error))
        raise
    if ending is Exit.FINISHED:
        log.info("the server has ended the campaign", last_round=last)
        notify(settings, "finish", f"the server has ended the campaign after round {last}")
    else:
        log.info("stopped; the same command resumes", last_round=last)
    return ending


def _record(changes: list[str], entry: Entry, journal: Journal, settings: Settings) -> None:
    """A new address or token is a move, and anything else a change of the runs."""
    if changes:
        log.warning("changes accepted", changes=changes)
        kind = "move" if set(changes) <= {"ERISK_URL", "ERISK_TOKEN"} else "change"
        before, facts = journal.entry, {"entry": entry.facts(journal.path, settings)}
        journal.note(kind, journal.last_round(), facts, changes=changes, before=before)


def _play(campaign: Campaign, brake: Brake) -> Exit:
    """The event loop gets a thread of its own, as this one may have a notebook's running in it."""
    with _signals(brake), ThreadPoolExecutor(1, "erisk-bot campaign") as thread:
        playing = thread.submit(asyncio.run, campaign.play())
        while not playing.done():
            wait([playing], timeout=0.2)  # on Windows an endless wait would shut Ctrl-C out
        return playing.result()


@contextmanager
def _time_limit(brake: Brake, seconds: float | None) -> Iterator[None]:
    timer = threading.Timer(seconds or 0, brake.pull)
    if seconds is not None:
        timer.start()
    try:
        yield
    finally:
        timer.cancel()


@contextmanager
def _signals(brake: Brake) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM stops at a safe point, and the second at once."""
    asked = False

    def stop(*_: object) -> None:
        nonlocal asked
        if asked:
            os._exit(Exit.STOPPED)
        asked = True
        brake.pull()

    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
    before = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
