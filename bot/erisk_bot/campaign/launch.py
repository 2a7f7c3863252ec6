"""From settings to an ended campaign, in a script, a notebook or the command line."""

import asyncio
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import structlog

from erisk_bot import logs
from erisk_bot.campaign.entry import Entry, RunsSource
from erisk_bot.campaign.guards import admit, with_feed_of
from erisk_bot.campaign.loop import Campaign
from erisk_bot.campaign.monitor import Monitor, notify
from erisk_bot.campaign.options import Options
from erisk_bot.campaign.pace import Brake, backoff
from erisk_bot.conventions import Exit, Failure
from erisk_bot.journal.masking import masked
from erisk_bot.journal.status import read_status
from erisk_bot.journal.writer import Journal
from erisk_bot.protocol.client import Client
from erisk_bot.settings import Settings, known_token
from erisk_runs.core.recovery import describe
from erisk_runs.support.errors import Unavailable, some
from erisk_runs.support.heap import frozen_heap

ECHO_SECONDS = 0.1  # a job script may pass on a signal that the bot has just had itself

log = structlog.get_logger()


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
            settings, ending = with_feed_of(journal, settings), Exit.STOPPED
            client = Client(settings)  # before the models, which may take minutes to load
            load = partial(admit, journal, settings, options, runs, models)
            if admitted := _patiently(load, journal, settings, brake):
                entry, changes = admitted
                with closing(entry.runs):
                    _record(changes, entry, journal, settings)
                    campaign = Campaign(entry, journal, client, options, brake, checkpoint)
                    ending = _play(campaign, brake)
            status = read_status(journal_path)
    except Exception as error:
        notify(settings, "failure", str(error) if isinstance(error, Failure) else describe(error))
        raise
    if ending is Exit.FINISHED:
        _announce_the_end(status, settings)
    else:
        log.info("stopped; the same command resumes", last_round=status["round"])
    return ending


def _patiently[T](
    load: Callable[[], T], journal: Journal, settings: Settings, brake: Brake
) -> T | None:
    """In mid-campaign, wait for a service that a stage needs. None if the brake is pulled."""
    with ExitStack() as stack:
        monitor = None
        for failures in count(1):
            try:
                return load()
            except Unavailable as error:
                if journal.last_round() is None or journal.fact("finished"):
                    raise
                monitor = monitor or stack.enter_context(closing(Monitor(journal, settings)))
                wait = backoff(settings.backoff_seconds, failures)
                monitor.retrying("loading the runs", str(error), wait)
                monitor.alarm("runs", f"the runs cannot be loaded yet: {error}")
            with _signals(brake):
                brake.block(wait)
            if brake.pulled:
                break
    return None


def _announce_the_end(status: dict[str, Any], settings: Settings) -> None:
    played, expected = status["rounds_played"], status["expected_rounds"]
    message = f"the server has ended the campaign after {played:,} of {expected:,} expected rounds"
    if misfiled := status["maybe_misfiled"]:
        message += f"; these answers may be misfiled: {some(misfiled)}"
    log.info(message, last_round=status["round"])
    notify(settings, "finish", message)


def _record(changes: list[str], entry: Entry, journal: Journal, settings: Settings) -> None:
    """A new address or token is a move, and anything else a change of the runs."""
    if changes:
        log.warning("changes accepted", changes=changes)
        kind = "move" if set(changes) <= {"ERISK_URL", "ERISK_TOKEN"} else "change"
        before = masked(journal.entry, known_token(settings))
        facts = {"entry": entry.facts(journal.path, settings)}
        journal.note(kind, journal.last_round(), facts, changes=changes, before=before)


@frozen_heap()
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
    asked_at, process = None, os.getpid()

    def stop(*_: object) -> None:
        nonlocal asked_at
        asked_at = asked_at or time.monotonic()
        if time.monotonic() - asked_at > ECHO_SECONDS or os.getpid() != process:  # a team's fork
            os._exit(Exit.STOPPED)
        brake.pull()

    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
    before = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
