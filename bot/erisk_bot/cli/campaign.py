"""Commands for a campaign, real or rehearsed."""

import os
import re
import sys
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from erisk_bot.campaign.options import Options
from erisk_bot.cli import show
from erisk_bot.cli.options import (
    AcceptChanges,
    Journal,
    Json,
    Models,
    Runs,
    Set,
    overrides,
)
from erisk_bot.conventions import JOURNAL
from erisk_bot.formats.text import one_line
from erisk_runs import InputError

Url = Annotated[str | None, Option(help="The server's base URL, instead of ERISK_URL.")]
Feed = Annotated[str | None, Option(help="writings or discussions, instead of ERISK_FEED.")]
AllowHttp = Annotated[bool, Option("--allow-http", help="Allow plain HTTP beyond this machine.")]
JoinAt = Annotated[int | None, Option(metavar="N", help="Join a campaign that is at round N.")]
AcceptServer = Annotated[
    bool, Option("--accept-server", help="Go on at a new URL or with a new token, and record it.")
]


def run(
    runs: Runs = None,
    sets: Set = None,
    models: Models = None,
    journal: Journal = JOURNAL,
    url: Url = None,
    feed: Feed = None,
    max_time: Annotated[
        str | None, Option(metavar="TIME", help="Stop after this long: 90, 45m, 3h30m, 3:30:00.")
    ] = None,
    max_rounds: Annotated[int | None, Option(min=0, help="Stop after so many new rounds.")] = None,
    join_at: JoinAt = None,
    join_users: Annotated[
        Path | None, Option(help="Users to answer for though they never write, one to a line.")
    ] = None,
    accept_changes: AcceptChanges = False,
    accept_server: AcceptServer = False,
    resend: Annotated[
        bool, Option("--resend", help="If the last round stands, send its answers again.")
    ] = False,
    carry_on: Annotated[
        bool, Option("--carry-on", help="Repeat a broken run's answers, not wait for a fix.")
    ] = False,
    allow_http: AllowHttp = False,
) -> None:
    """Play the campaign, or resume it.

    Exits with 0 when the server has ended it, 1 on a failure that a restart may mend, 2 when
    something must be put right first, and 3 when stopped.
    """
    from erisk_bot import logs
    from erisk_bot.campaign import worker
    from erisk_bot.campaign.launch import launch
    from erisk_bot.corpus import read_nicks
    from erisk_bot.settings import Settings, read_settings

    logs.configure()
    settings = read_settings(Settings, url=url, feed=feed, allow_http=allow_http or None)
    options = Options(
        max_seconds=None if max_time is None else seconds(max_time),
        max_rounds=max_rounds,
        join_at=join_at,
        join_users=read_nicks(join_users) if join_users else (),
        accept_changes=accept_changes,
        accept_server=accept_server,
        resend=resend,
        carry_on=carry_on,
        overrides=overrides(sets),
    )
    ending = launch(settings, journal, runs, models, options)
    if worker.abandoned():  # a model library may abort if Python ends under its feet
        sys.stderr.flush()
        os._exit(ending)
    raise Exit(ending)


def check(
    runs: Runs = None,
    sets: Set = None,
    models: Models = None,
    journal: Journal = JOURNAL,
    url: Url = None,
    feed: Feed = None,
    offline: Annotated[bool, Option("--offline", help="Check the runs alone.")] = False,
    join_at: JoinAt = None,
    accept_changes: AcceptChanges = False,
    accept_server: AcceptServer = False,
    allow_http: AllowHttp = False,
) -> None:
    """Test settings, runs, disk and the server's round. Submits nothing."""
    from erisk_bot import logs
    from erisk_bot.campaign.entry import Entry
    from erisk_bot.campaign.preflight import check_strategy, preflight
    from erisk_bot.settings import Settings, read_settings

    logs.configure()
    if offline:
        entry = Entry.load(runs, models, overrides(sets), accept_changes=accept_changes)
        with closing(entry.runs):
            return show.facts(dict([check_strategy(entry)]))
    settings = read_settings(Settings, url=url, feed=feed, allow_http=allow_http or None)
    options = Options(
        join_at=join_at,
        accept_changes=accept_changes,
        accept_server=accept_server,
        overrides=overrides(sets),
    )
    for topic, finding in preflight(settings, journal, runs, models, options):
        print(f"{topic:9} {one_line(finding)}", flush=True)
    return None


def status(journal: Journal = JOURNAL, json: Json = False) -> None:
    """Say how the campaign stands.

    Exits with 0 while it runs well and once it has finished, and otherwise with 1.
    """
    from erisk_bot.journal.status import read_status

    found = read_status(journal)
    if json:
        show.as_json(found)
    else:
        times = {
            key.replace("seconds", "time"): None
            if value is None
            else timedelta(seconds=round(value))
            for key, value in found.items()
            if key.startswith("seconds")
        }
        show.facts({k: v for k, v in found.items() if not k.startswith("seconds")} | times)
    raise Exit(0 if found["healthy"] else 1)


def seconds(text: str) -> float:
    """`90`, `1.5h`, `3h30m`, `2d`, or Slurm's `1-03:30:00`."""
    number = r"(\d+(?:\.\d+)?)"
    units = re.fullmatch(
        rf"(?:{number}d)?(?:{number}h)?(?:{number}m)?(?:{number}s?)?", text.lower()
    )
    found = units or re.fullmatch(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)", text)
    if not found or not text or re.search(r"[dh]\d+$", text.lower()):
        raise InputError(f"--max-time takes a time such as 90, 45m, 3h30m or 3:30:00, not '{text}'")
    parts = zip(found.groups("0"), (86400, 3600, 60, 1), strict=True)
    return sum(float(count) * unit for count, unit in parts)
