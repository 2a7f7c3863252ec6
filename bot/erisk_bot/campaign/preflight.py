"""`check`: all that `run` would do before its first answer. It stores and submits nothing."""

import asyncio
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from datetime import timedelta
from pathlib import Path

import psutil

from erisk_bot.campaign.entry import Entry, RunsSource
from erisk_bot.campaign.guards import admit, numbered, out_of_step, with_feed_of
from erisk_bot.campaign.ledger import Ledger
from erisk_bot.campaign.options import Options
from erisk_bot.journal.lock import in_use
from erisk_bot.journal.reader import JournalReader
from erisk_bot.protocol import wire
from erisk_bot.protocol.client import Client
from erisk_bot.protocol.http import Fault
from erisk_bot.settings import Settings
from erisk_runs import InputError
from erisk_runs.checks import check_runs
from erisk_runs.core.engine import Engine
from erisk_runs.core.recovery import StageFailure
from erisk_runs.support.errors import some

Finding = tuple[str, str]


def preflight(
    settings: Settings, path: Path, runs: RunsSource, models: Path | None, options: Options
) -> Iterator[Finding]:
    """Yields what it finds as it goes, and raises at the first thing that would stop `run`."""
    with ExitStack() as stack:
        begun = path.is_file() and path.stat().st_size
        journal = stack.enter_context(JournalReader.open(path)) if begun else None
        settings = with_feed_of(journal, settings)
        client = Client(settings)
        yield "settings", f"{settings.runs} runs on the {settings.feed} feed of {settings.url}"
        last = journal.last_round() if journal else None
        busy = ", and a bot is using it" if begun and in_use(path) else ""
        yield "journal", f"{path} " + ("is new" if last is None else f"is at round {last}") + busy
        entry, _ = admit(journal, settings, options, runs, models)
        stack.enter_context(closing(entry.runs))
        engine = entry.engine(journal) if journal else Engine(entry.runs)

        round, seconds = asyncio.run(_first_round(client))
        if round is None:
            yield "server", "it takes the token but has no round: not open yet, or over"
            yield check_strategy(entry)
            yield _disk(path, 0)
            return
        round = numbered(round, journal, options)
        ledger = Ledger.read(journal, settings.runs) if journal else Ledger.new(-1, settings.runs)
        if refusal := out_of_step(round.number, ledger, options):
            raise InputError(refusal)
        yield (
            "server",
            f"round {round.number}, {len(round.writings):,} writings, in {seconds:.2f} s",
        )
        if round.oddities:
            yield "odd", some(round.oddities)

        began = time.perf_counter()
        try:
            outcome = engine.play(round.writings)
        except StageFailure as failure:
            raise InputError(failure.in_full()) from None
        scoring = time.perf_counter() - began
        memory = psutil.Process().memory_info().rss
        yield "round", f"scored in {scoring:.2f} s, with {memory / 1e6:,.0f} MB of memory in use"
        for skip in outcome.skips:
            yield "skipped", f"{skip.nick}, by {skip.stage}: {skip.cause}"
        yield check_strategy(entry)

        expected = client.announced_end or settings.expected_rounds or settings.usual_rounds
        left = max(expected - round.number, 1)
        size = len(wire.write_round(round, settings.feed)) + outcome.answers.scores.nbytes
        yield _disk(path, size, left)
        length = timedelta(seconds=int(left * (scoring + (1 + settings.runs) * seconds)) + 1)
        yield "forecast", f"{length} for {left:,} rounds like this one; later ones are smaller"


def check_strategy(entry: Entry) -> Finding:
    if problems := check_runs(entry.runs):
        raise InputError("the runs fail their checks: " + "; ".join(problems))
    return "runs", f"{', '.join(run.name for run in entry.runs.runs)} pass the common checks"


async def _first_round(client: Client) -> tuple[wire.Round | None, float]:
    began = time.perf_counter()
    try:
        return await client.get_round(), time.perf_counter() - began
    except Fault as fault:
        raise InputError(fault.explained(client.settings.url)) from None
    finally:
        await client.close()


def _disk(path: Path, round_size: int, rounds: int = 0) -> Finding:
    folder = next(parent for parent in path.resolve().parents if parent.is_dir())
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot write the journal in {folder}: {error.strerror}") from None
    free, most = shutil.disk_usage(folder).free, round_size * rounds
    # Users run out of writings, so a journal ends at about a third of the most that it could.
    if free < most / 3:
        raise InputError(
            f"{folder} has {free / 1e9:.1f} GB free, but {most / 1e9:.1f} may be needed"
        )
    need = f"; the journal may grow by up to {most / 1e9:.2f} GB" if most else ""
    return "disk", f"{free / 1e9:,.1f} GB free{need}"
