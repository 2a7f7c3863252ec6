"""From a campaign's answers and the truth to the official tables."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from erisk_runs.core.engine import Answers, Engine, Outcome
from erisk_runs.core.folds import NO_ALERT
from erisk_runs.core.recovery import StageFailure
from erisk_runs.core.runs import Runs
from erisk_runs.core.writing import User, Writing
from erisk_runs.evaluation import RANKS_AT
from erisk_runs.evaluation.metrics import (
    UNSERVED,
    decision_metrics,
    ranking_metrics,
)
from erisk_runs.support.arrays import Floats, Ints
from erisk_runs.support.errors import InputError, some
from erisk_runs.support.progress import track

RESAMPLES = 1000
LOWER_IS_BETTER = {"erde5", "erde50", "latency"}

type Key = tuple[str, int | None]  # a metric and, for a ranking, the rounds played before it


@dataclass
class Record:
    """What the metrics need of a campaign. Arrays are runs x users."""

    runs: Sequence[str]
    ranks_at: Sequence[int] = RANKS_AT
    nicks: Sequence[str] = ()
    delays: Ints = field(init=False)  # the round number of the alert plus 1, or NO_ALERT
    rankings: dict[int, Floats] = field(default_factory=dict)  # scores after so many rounds
    _origin: int | None = None

    def __post_init__(self) -> None:
        self.delays = np.zeros((len(self.runs), 0), dtype=np.int64)

    def add(self, number: int, answers: Answers) -> None:
        if self._origin is None:
            self._origin = int(number == 1)  # some servers count from 1
        if newcomers := len(answers.nicks) - len(self.nicks):
            self.delays = np.pad(self.delays, [(0, 0), (0, newcomers)])
        self.nicks = answers.nicks
        self.delays[answers.decisions & (self.delays == NO_ALERT)] = number + 1
        if (played := number + 1 - self._origin) in self.ranks_at:
            self.rankings[played] = answers.scores


def rounds_of(users: Sequence[User]) -> Iterator[list[Writing]]:
    """A corpus as a server hands it out."""
    number = 0
    while users := [user for user in users if len(user.writings) > number]:
        yield [user.writings[number] for user in users]
        number += 1


def round_count(users: Sequence[User], most: int | None) -> int:
    longest = max(len(user.writings) for user in users)
    return min(most or longest, longest)


def outcomes_of(runs: Runs, users: Sequence[User], rounds: int | None = None) -> Iterator[Outcome]:
    """A corpus played round by round, to its end or for so many rounds."""
    count, engine = round_count(users, rounds), Engine(runs)
    for number, writings in enumerate(track(islice(rounds_of(users), count), "rounds", count)):
        try:
            outcome = engine.play(writings)
        except StageFailure as failure:
            raise InputError(f"round {number}: {failure.in_full()}") from None
        engine.adopt(outcome)
        yield outcome


def play_through(runs: Runs, users: Sequence[User]) -> Record:
    """A campaign in memory alone."""
    record = Record([run.name for run in runs.runs])
    for number, outcome in enumerate(outcomes_of(runs, users)):
        record.add(number, outcome.answers)
    return record


class Measured(NamedTuple):
    """A run's metrics, and the same on every bootstrap resample of the users."""

    values: dict[Key, Floats]
    samples: dict[Key, Floats]

    def interval(self, key: Key) -> list[float] | None:
        """Of 95%, over the resamples in which the metric is defined."""
        defined = self.samples[key][~np.isnan(self.samples[key])]
        return np.quantile(defined, [0.025, 0.975]).tolist() if len(defined) else None

    def value(self, key: Key) -> float | None:
        return None if np.isnan(self.values[key]) else float(self.values[key])

    def minus(self, other: Measured) -> Measured:
        """Paired, if both were measured against one truth."""
        return Measured(
            *({k: a[k] - b[k] for k in a if k in b} for a, b in zip(self, other, strict=True))
        )

    def as_json(self) -> dict[str, Any]:
        def nested(leaf: Callable[[Key], Any]) -> dict[str, Any]:
            ranking: dict[str, Any] = {}
            for metric, rounds in (key for key in self.values if key[1]):
                ranking.setdefault(str(rounds), {})[metric] = leaf((metric, rounds))
            return {key[0]: leaf(key) for key in self.values if not key[1]} | {"ranking": ranking}

        return nested(self.value) | ({"intervals": nested(self.interval)} if self.samples else {})


class Scoring:
    """A record lined up with the truth, with users in nick order."""

    def __init__(self, record: Record, truth: Mapping[str, int], offset: int = 0) -> None:
        if unlabelled := sorted(set(record.nicks) - truth.keys()):
            raise InputError(
                f"the truth has no label for {len(unlabelled):,} of the campaign's "
                f"{len(record.nicks):,} users ({some(unlabelled)}); is it this campaign's?"
            )
        self.runs, self.nicks, self.offset = record.runs, sorted(truth), offset
        self.positive = np.array([truth[nick] == 1 for nick in self.nicks])
        place = {nick: column for column, nick in enumerate(self.nicks)}
        columns = np.array([place[nick] for nick in record.nicks], dtype=int)

        def lined_up(values: Any, missing: float) -> Any:
            table = np.full((len(self.runs), len(self.nicks)), missing)
            table[:, columns[: values.shape[1]]] = values
            return table

        self.delays: Ints = lined_up(record.delays, UNSERVED)
        self.rankings = {n: lined_up(scores, -np.inf) for n, scores in record.rankings.items()}

    def measured(self, run: int, resamples: int = 0) -> Measured:
        """One truth gives the same resamples for every run of every record, which pairs them."""
        return Measured(
            self._metrics(run, ...), self._metrics(run, self._draws(resamples)) if resamples else {}
        )

    def _metrics(self, run: int, users: Any) -> dict[Key, Floats]:
        positive = self.positive[users]
        groups: dict[int | None, dict[str, Floats]] = {
            None: decision_metrics(self.delays[run][users], positive, self.offset),
            **{
                n: ranking_metrics(ranks[run][users], positive)
                for n, ranks in self.rankings.items()
            },
        }
        return {(name, n): value for n, group in groups.items() for name, value in group.items()}

    def _draws(self, count: int) -> Ints:
        """Users drawn with replacement within each class."""
        random = np.random.default_rng(0)
        classes = np.flatnonzero(self.positive), np.flatnonzero(~self.positive)
        return np.sort(np.hstack([random.choice(c, (count, len(c))) for c in classes]), axis=1)


def gain(key: Key, value: Any) -> Any:
    """The value with the sign at which more is better."""
    return -value if key[0] in LOWER_IS_BETTER else value


def evaluate(
    record: Record, truth: Mapping[str, int], *, offset: int = 0, resamples: int = 0
) -> dict[str, Any]:
    """The official metrics. With `resamples`, each run also has 95% bootstrap `intervals`."""
    scoring = Scoring(record, truth, offset)
    named = enumerate(record.runs)
    return {
        "runs": [{"name": name, **scoring.measured(n, resamples).as_json()} for n, name in named]
    }
