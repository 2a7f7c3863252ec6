"""Ranking many cross-validated runs, and saying which differences are beyond chance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from erisk_runs.evaluation.scoring import RESAMPLES, Key, Measured, Record, Scoring, gain

EVERYONE = "everyone"
# One for each of a team's five runs, since the organisers list teams by their best in each.
OFFICIAL: tuple[Key, ...] = (
    ("latency_f1", None),
    ("f1", None),
    ("erde5", None),
    ("erde50", None),
    ("ndcg100", 1),
)


class Gap(NamedTuple):
    """One run's metric less another's. All runs' intervals hold together, 95 times in 100."""

    value: float
    interval: tuple[float, float]

    @property
    def beyond_chance(self) -> bool:
        return self.interval[0] > 0 or self.interval[1] < 0

    def as_json(self) -> dict[str, Any]:
        return {
            "value": self.value,
            "interval": [*self.interval],
            "beyond_chance": self.beyond_chance,
        }


@dataclass(frozen=True)
class Standing:
    name: str
    measured: Measured
    alerts: bytes  # the same for runs that raise the same alerts
    from_best: Gap
    from_everyone: Gap


def leaderboard(repeats: Sequence[Record], truth: Mapping[str, int], key: Key) -> list[Standing]:
    """Best first, with a row that alerts on all users at once. Metrics are means of `repeats`."""
    scorings = [Scoring(_with_everyone(record), truth) for record in repeats]
    names = scorings[0].runs
    measured = [_mean([s.measured(run, RESAMPLES) for s in scorings]) for run in range(len(names))]
    order = sorted(range(len(names)), key=lambda run: -gain(key, float(measured[run].values[key])))
    from_best, from_everyone = (_gaps(measured, measured[run], key) for run in (order[0], -1))
    return [
        Standing(
            names[n], measured[n], scorings[0].delays[n].tobytes(), from_best[n], from_everyone[n]
        )
        for n in order
    ]


def by_each_metric(standings: Sequence[Standing]) -> list[list[Standing]]:
    """For each official metric, the runs from best to worst."""
    runs = [standing for standing in standings if standing.name != EVERYONE]
    return [
        sorted(runs, key=lambda s: -gain(key, float(s.measured.values[key]))) for key in OFFICIAL
    ]


def _with_everyone(record: Record) -> Record:
    """It has no ranking, so its scores tie."""
    row = np.ones((1, len(record.nicks)), int)
    more = Record([*record.runs, EVERYONE], nicks=record.nicks)
    more.delays = np.vstack([record.delays, row])
    more.rankings = {n: np.vstack([scores, row]) for n, scores in record.rankings.items()}
    return more


def _mean(repeats: Sequence[Measured]) -> Measured:
    """Latency is undefined in a repeat without a true alert, and is then left out."""

    def mean(tables: Sequence[dict[Key, Any]]) -> dict[Key, Any]:
        stacks = {key: np.ma.masked_invalid([table[key] for table in tables]) for key in tables[0]}
        return {key: np.ma.filled(stack.mean(axis=0), np.nan) for key, stack in stacks.items()}

    return Measured(*map(mean, zip(*repeats, strict=True)))


def _gaps(runs: Sequence[Measured], base: Measured, key: Key) -> list[Gap]:
    """By the bootstrap of the largest standardised deviation, so that many runs raise no luck."""
    values = np.array([run.values[key] - base.values[key] for run in runs])
    deviations = np.array([run.samples[key] - base.samples[key] for run in runs]) - values[:, None]
    spreads = np.sqrt((deviations**2).mean(axis=1))
    largest = np.abs(deviations / np.where(spreads > 1e-12, spreads, 1)[:, None]).max(axis=0)
    margins = np.quantile(largest, 0.95) * spreads
    return [Gap(v, (v - m, v + m)) for v, m in zip(values.tolist(), margins.tolist(), strict=True)]
