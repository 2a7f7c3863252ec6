"""Each run's metrics, and the same metrics on every bootstrap resample."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import structlog

from erisk_bot.corpus import absence_warning
from erisk_bot.formats.text import one_line
from erisk_bot.report.campaigns import CampaignSummary
from erisk_runs.evaluation.scoring import RESAMPLES, Measured, Scoring
from erisk_runs.support.arrays import Bools, Ints
from erisk_runs.support.errors import at

log = structlog.get_logger()


@dataclass(frozen=True, eq=False)
class Line:
    """A run as a table or a plot shows it."""

    place: int  # among the report's runs
    label: str
    measured: Measured


@dataclass(frozen=True, eq=False)
class RunResult(Line):
    """One run of one journal. With the truth, its users are the truth's."""

    campaign: CampaignSummary
    index: int  # among the journal's runs
    caveats: Sequence[str]  # what must be said wherever its numbers go
    nicks: Sequence[str]
    delays: Ints
    positive: Bools | None = None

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
        for run, name in enumerate(record.runs):
            measured = scoring.measured(run, RESAMPLES) if scoring else Measured({}, {})
            who = len(results), one_line(prefix + name), measured, campaign, run, caveats
            if scoring:
                results.append(
                    RunResult(*who, scoring.nicks, scoring.delays[run], scoring.positive)
                )
            else:
                results.append(RunResult(*who, record.nicks, record.delays[run]))
    return results
