"""From a campaign's answers and the truth to the official tables."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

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
    plain,
    ranking_metrics,
)
from erisk_runs.support.arrays import Floats, Ints
from erisk_runs.support.errors import InputError, some
from erisk_runs.support.progress import track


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

    def decisions(self, run: int, users: Any = ...) -> dict[str, Floats]:
        return decision_metrics(self.delays[run][users], self.positive[users], self.offset)

    def ranking(self, run: int, rounds: int, users: Any = ...) -> dict[str, Floats]:
        return ranking_metrics(self.rankings[rounds][run][users], self.positive[users])

    def resamples(self, count: int, seed: int = 0) -> Ints:
        """Users drawn with replacement within each class; the same draws pair two runs."""
        random = np.random.default_rng(seed)
        classes = np.flatnonzero(self.positive), np.flatnonzero(~self.positive)
        return np.sort(np.hstack([random.choice(c, (count, len(c))) for c in classes]), axis=1)

    def results(self, measure: Callable[[dict[str, Floats]], Any], users: Any = ...) -> list[Any]:
        return [
            {
                **measure(self.decisions(run, users)),
                "ranking": {str(n): measure(self.ranking(run, n, users)) for n in self.rankings},
            }
            for run in range(len(self.runs))
        ]


def evaluate(
    record: Record, truth: Mapping[str, int], *, offset: int = 0, resamples: int = 0
) -> dict[str, Any]:
    """The official metrics. With `resamples`, each run also has 95% bootstrap `intervals`."""
    scoring = Scoring(record, truth, offset)
    runs = [
        {"name": name, **metrics}
        for name, metrics in zip(record.runs, scoring.results(plain), strict=True)
    ]
    if resamples:
        spreads = scoring.results(intervals, scoring.resamples(resamples))
        runs = [run | {"intervals": spread} for run, spread in zip(runs, spreads, strict=True)]
    return {"runs": runs}


def intervals(samples: dict[str, Floats]) -> dict[str, list[float] | None]:
    defined = {name: values[~np.isnan(values)] for name, values in samples.items()}
    return {
        name: np.quantile(values, [0.025, 0.975]).tolist() if len(values) else None
        for name, values in defined.items()
    }
