"""Each run's metrics, and the same metrics on every bootstrap resample."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import structlog

from erisk_bot.corpus import absence_warning
from erisk_bot.formats.text import one_line
from erisk_bot.report.campaigns import CampaignSummary
from erisk_runs.evaluation.scoring import Scoring
from erisk_runs.support.arrays import Bools, Floats, Ints
from erisk_runs.support.errors import at

RESAMPLES = 1000
Key = tuple[str, int | None]  # a metric and, for a ranking, the rounds played before it

log = structlog.get_logger()


@dataclass(frozen=True, eq=False)
class RunResult:
    """One run of one journal. With the truth, its users are the truth's."""

    campaign: CampaignSummary
    index: int  # among the journal's runs
    place: int  # among the report's runs
    label: str
    caveats: Sequence[str]  # what must be said wherever its numbers go
    nicks: Sequence[str]
    delays: Ints
    positive: Bools | None = None
    values: dict[Key, Floats] = field(default_factory=dict)
    samples: dict[Key, Floats] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.campaign.record.runs[self.index]

    @property
    def positives(self) -> set[str]:
        places = [] if self.positive is None else np.flatnonzero(self.positive).tolist()
        return {self.nicks[place] for place in places}


def results_of(
    campaigns: Sequence[CampaignSummary], truth: Mapping[str, int] | None, offset: int
) -> list[RunResult]:
    results: list[RunResult] = []
    for campaign in campaigns:
        record, prefix = campaign.record, f"{campaign.name}: " if len(campaigns) > 1 else ""
        with at(campaign.path):
            scoring = None if truth is None else Scoring(record, truth, offset)
        absence = absence_warning(truth or {}, record.nicks, campaign.name)
        caveats = [one_line(text) for text in (campaign.caveat, absence and f"{absence}.") if text]
        for caveat in caveats:
            log.warning(caveat)
        # One truth gives the same draws for every run of every journal, which pairs them.
        draws = scoring and scoring.resamples(RESAMPLES)
        for run, name in enumerate(record.runs):
            who = campaign, run, len(results), one_line(prefix + name), caveats
            if scoring is None:
                results.append(RunResult(*who, record.nicks, record.delays[run]))
                continue
            users = scoring.nicks, scoring.delays[run], scoring.positive
            measured = _measure(scoring, run), _measure(scoring, run, draws)
            results.append(RunResult(*who, *users, *measured))
    return results


def _measure(scoring: Scoring, run: int, users: Any = ...) -> dict[Key, Floats]:
    rankings = {rounds: scoring.ranking(run, rounds, users) for rounds in scoring.rankings}
    groups = [(None, scoring.decisions(run, users)), *rankings.items()]
    return {(name, rounds): value for rounds, group in groups for name, value in group.items()}
