"""Mistakes that would ruin a campaign, each refused with its remedy."""

from dataclasses import replace
from pathlib import Path

from erisk_bot.campaign.entry import Entry, RunsSource, server_changes
from erisk_bot.campaign.ledger import Ledger
from erisk_bot.campaign.options import Options
from erisk_bot.journal.masking import unmasked
from erisk_bot.journal.reader import JournalReader
from erisk_bot.protocol.wire import UNKNOWN, Round
from erisk_bot.settings import Settings, known_token
from erisk_runs import InputError
from erisk_runs.support.errors import some


def with_feed_of(journal: JournalReader | None, settings: Settings) -> Settings:
    """A campaign that has begun knows its feed."""
    if settings.feed_is_set or journal is None or journal.last_round() is None:
        return settings
    server = journal.entry["server"]
    return settings.model_copy(update={"feed": server["feed"]}) if server else settings


def admit(
    journal: JournalReader | None,
    settings: Settings,
    options: Options,
    runs: RunsSource,
    models: Path | None,
) -> tuple[Entry, list[str]]:
    """The entry to play, and the changes to the journal's own that the options accept."""
    if journal is None or journal.last_round() is None:
        entry = Entry.load(runs, models, options.overrides, accept_changes=options.accept_changes)
        changes = []
    else:
        changes = _server_changes(journal, settings, options)
        if options.accept_changes and runs is None and _are_others(models, journal):
            entry = Entry.load(None, models, options.overrides, accept_changes=True)
        else:
            entry = Entry.resume(journal, runs, models, options.overrides, settings)
        changes += _run_changes(journal, entry, settings, options)
    if len(entry.runs.runs) != settings.runs:
        raise InputError(
            f"there are {len(entry.runs.runs)} runs, but ERISK_RUNS is {settings.runs}. The server "
            "waits for every run that the team registered: make both equal to that number"
        )
    if entry.runs.trained_on_threads and not settings.feed_is_set:
        raise InputError(
            "the runs were tuned or trained on threads, but ERISK_FEED is not set. Set it to "
            "discussions, or to writings if you mean to play them on single writings"
        )
    return entry, changes


def numbered(round: Round, journal: JournalReader | None, options: Options) -> Round:
    """A round that does not tell its number is the last if it has the same writings."""
    if round.number != UNKNOWN:
        return round
    if journal is None or (last := journal.last_round()) is None:
        return round.renumbered(options.join_at or 0)
    played = {replace(writing, number=UNKNOWN) for writing in journal.writings(since=last)}
    return round.renumbered(last if played == set(round.writings) else last + 1)


def out_of_step(number: int, ledger: Ledger, options: Options) -> str | None:
    """Why the server's round cannot be the journal's next, if it cannot."""
    last = ledger.number if ledger.begun else None
    join = f"--join-at {number} --join-users FILE, where FILE lists every user so far"
    if last is None and options.join_at not in {None, number}:
        return f"--join-at is {options.join_at}, but the server is at round {number}"
    if last is None and number not in {0, 1, options.join_at}:
        return (
            f"the journal is new, but the server is at round {number}. Resume with the "
            f"campaign's journal (--journal), or if that is lost start again with {join}"
        )
    if last is not None and number < last:
        return (
            f"the server went back from round {last} to {number}. If the campaign was reset, "
            "start a new journal with --journal; if not, ask the organisers"
        )
    if last is not None and number > last + 1 + ledger.may_skip and number != options.join_at:
        return (
            f"the server skipped from round {last} to {number}. Stop any other client that has "
            f"this token, and use the newest copy of the journal; or go on with {join}"
        )
    return None


def _are_others(models: Path | None, journal: JournalReader) -> bool:
    """A folder that still holds the campaign's version means that one, though newer are there."""
    began = journal.entry["models"]
    return models is not None and not (began and (models / Path(began).name).is_dir())


def _server_changes(journal: JournalReader, settings: Settings, options: Options) -> list[str]:
    recorded = journal.entry["server"]
    if not recorded:
        raise InputError(f"{journal.path} is a replay's journal; name a new one with --journal")
    changes = server_changes(recorded, settings)
    if changes and (not options.accept_server or "ERISK_FEED" in changes):
        raise InputError(
            f"{journal.path} belongs to the {recorded['feed']} campaign at {recorded['url']}, "
            f"played with another {' and '.join(changes)}. If that was a rehearsal, name a new "
            "journal with --journal. If the organisers moved the server or replaced the token, "
            "pass --accept-server"
        )
    return changes


def _run_changes(
    journal: JournalReader, entry: Entry, settings: Settings, options: Options
) -> list[str]:
    names, recorded = [run.name for run in entry.runs.runs], journal.entry
    if names != recorded["runs"]:
        raise InputError(
            f"{journal.path} began with the runs {some(recorded['runs'])}, not {some(names)}. The "
            "server knows a run by its place, so keep their names and their order"
        )
    changes = entry.changes(recorded)
    if changes and not options.accept_changes:
        raise InputError(
            f"code or settings have changed since {journal.path} began: {some(changes)}. Put "
            "them back, or pass --accept-changes to go on and have the change recorded"
        )
    # An override that moves no score, such as an LLM's address, is only recorded.
    before = unmasked(recorded["overrides"], known_token(settings))
    return changes or [key for key, value in entry.overrides.items() if before.get(key) != value]
