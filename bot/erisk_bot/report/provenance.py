"""The record needed to repeat a campaign. The page sees nothing else of a journal's entry."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import tomli_w

from erisk_bot.report.campaigns import CampaignSummary
from erisk_bot.report.redaction import Redactor
from erisk_runs.support.errors import some


@dataclass(frozen=True)
class Change:
    round: int
    stages: Sequence[str]
    runs_before: str


@dataclass(frozen=True)
class Skips:
    """The writings that one stage could not take."""

    stage: str
    writings: list[str]
    causes: list[str]


@dataclass(frozen=True)
class Provenance:
    name: str
    facts: dict[str, str]
    runs_file: str
    fingerprints: dict[str, str]
    libraries: dict[str, str]
    changes: list[Change]
    skips: list[Skips]
    alarms: list[str]


def provenance_of(campaign: CampaignSummary, with_writings: bool) -> Provenance:
    """An error's message may quote a writing, so causes and alarms count as writings."""
    entry, events = campaign.entry, campaign.events
    redactor = Redactor([entry, *(event["before"] for event in events["change"] + events["move"])])

    def runs_file(entry: dict[str, Any]) -> str:
        return tomli_w.dumps(redactor.runs_file(entry["description"]))

    skips: dict[str, Skips] = {}
    for event in events["skip"]:
        skipped = skips.setdefault(event["stage"], Skips(event["stage"], [], []))
        skipped.writings.append(f"{event['nick']} in round {event['round']}")
        if with_writings:
            skipped.causes.append(redactor.text(event["cause"]))
    return Provenance(
        name=campaign.path.name if campaign.name == campaign.path.stem else campaign.name,
        facts={name: redactor.text(value) for name, value in _facts(campaign).items() if value},
        runs_file=runs_file(entry),
        fingerprints={stage: text.split()[0] for stage, text in entry["fingerprints"].items()},
        libraries=entry["libraries"],
        changes=[
            Change(event["round"], event["changes"], runs_file(event["before"]))
            for event in events["change"]
        ],
        skips=list(skips.values()),
        alarms=[redactor.text(event["message"]) for event in events["alarm"] if with_writings],
    )


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes:
        return (
            f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"
        )
    return f"{seconds:.1f} s" if seconds >= 0.1 else f"{seconds * 1000:.1f} ms"


def moment(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"


def _facts(campaign: CampaignSummary) -> dict[str, Any]:
    entry, server, retries = campaign.entry, campaign.entry["server"], campaign.events["retry"]
    counts = {kind: len(events) for kind, events in campaign.events.items()}
    median, longest = np.median(campaign.deciding), campaign.deciding.max()
    return {
        "Kind": campaign.state,
        "Server": server and f"{server['url']} ({server['feed']})",
        "Models": entry["models"] and PurePosixPath(entry["models"]).name,
        "Runs file": entry["file"] and PurePosixPath(entry["file"]).name,
        "Rounds": f"{campaign.numbers[0]} to {campaign.numbers[-1]}",
        "Played": f"{moment(campaign.received[0])} to {moment(campaign.committed[-1])}",
        "Deciding a round": f"median {duration(float(median))}, longest {duration(float(longest))}",
        "Restarts": server and f"{max(counts['start'] - 1, 0):,}",
        "Retried requests": server
        and f"{sum(e['what'].startswith(('GET', 'POST')) for e in retries):,}",
        "Answers sent again": server and f"{counts['resend']:,}",
        "Answers that may be misfiled": counts["misfiled"]
        and some(
            f"{entry['runs'][e['run']]} in round {e['round']}" for e in campaign.events["misfiled"]
        ),
        "Odd items": counts["odd"] and f"{counts['odd']:,}",
        "Alarms": server and f"{counts['alarm']:,}",
        "Accepted changes": server and f"{counts['change']:,}",
        "Changes of address or token": counts["move"] and f"{counts['move']:,}",
        "Skipped writings": f"{len({(e['round'], e['nick']) for e in campaign.events['skip']}):,}",
    }
