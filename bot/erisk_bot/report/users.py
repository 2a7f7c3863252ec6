"""The report user by user: who was alerted on or missed, and at which writing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from erisk_bot.report.results import Result
from erisk_runs import Writing


class Quote(NamedTuple):
    writing: Writing
    runs: list[Result]  # those that alerted at it


@dataclass(frozen=True)
class UserRow:
    nick: str
    positive: bool
    delays: list[int]  # for each run; positive only for an alert


def user_rows(results: Sequence[Result]) -> list[UserRow]:
    """Positive users, then the others that any run alerted on."""
    positives = results[0].positives
    delays = [dict(zip(r.nicks, r.delays.tolist(), strict=True)) for r in results]
    alerted = {nick for run in delays for nick, delay in run.items() if delay > 0}
    return [
        UserRow(nick, nick in positives, [run.get(nick, 0) for run in delays])
        for nick in [*sorted(positives), *sorted(alerted - positives)]
    ]


def quotes(results: Sequence[Result]) -> list[Quote]:
    """Each writing at which a run alerted, once however many did."""
    found: dict[Writing, list[Result]] = {}
    for result in results:
        delays = dict(zip(result.nicks, result.delays.tolist(), strict=True))
        for writing in result.campaign.at_alerts:
            if delays[writing.nick] == writing.number + 1:
                found.setdefault(writing, []).append(result)
    return [Quote(w, found[w]) for w in sorted(found, key=lambda w: (w.nick, w.number))]
