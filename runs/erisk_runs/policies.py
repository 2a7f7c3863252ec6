"""Policies turn a scorer's numbers into alerts and ranking scores.

Each of ours computes a signal for every user, and alerts when it reaches a threshold. Tuning can
therefore try every threshold in one pass of the code that plays the campaign.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field, ValidationError, model_validator

from erisk_runs.core.folds import Cohort
from erisk_runs.core.output import Gives, Output
from erisk_runs.core.stage import Batch, Grid, Policy, Stage, combinations, giving
from erisk_runs.support.arrays import Bools, Floats, as_table
from erisk_runs.support.errors import InputError
from erisk_runs.support.settings import optional

WAITS = (1, 3, 10)  # that `tune` tries
LONGEST_WINDOW = 10_000


class Turn(NamedTuple):
    """One round as a signal sees it, with a row for each user who wrote."""

    scores: Floats
    votes: Bools  # the scorer's own alerts, if it gives any
    seen: Floats  # writings so far, this one included
    memory: Floats  # `width` columns, zero at first, to update in place
    absent: Floats  # the last ranking scores of the users who did not write


class SignalPolicy(Policy):
    wait: int = Field(1, ge=1)  # the fewest writings to see before an alert
    until: int | None = optional(None, ge=1)  # and the most
    grid: ClassVar[Grid] = {}  # values to try for a setting left open

    @property
    def open_settings(self) -> list[str]:
        return [name for name in ("threshold", *self.grid) if getattr(self, name) is None]

    @property
    def width(self) -> int:
        return 0

    def variants(self, scores: Floats, search: Grid) -> Iterator[Self]:
        left_open = {
            name: values or _from_scores(name, scores)
            for name, values in self.grid.items()
            if getattr(self, name) is None
        }
        for values in combinations({**left_open, **search}):
            with suppress(ValidationError):  # such as 5 of the last 3
                yield self.with_settings(**values)

    def reopened(self, search: Grid) -> tuple[Self, Grid]:
        """A run's `search` table limits the search to those settings and the threshold."""
        names = ["threshold", *(() if search else self.grid)]
        return self.with_settings(**dict.fromkeys(names)), search or {"wait": WAITS}

    def signal(self, turn: Turn) -> Floats:
        raise NotImplementedError

    def rank(self, turn: Turn, signal: Floats) -> Floats:
        return signal

    def ready(self, seen: Floats) -> Any:
        return seen >= self.wait

    def step(self, batch: Batch) -> Output:
        size = 1 + self.width
        state = as_table([s if s and len(s) == size else _resized(s, size) for s in batch.states])
        [given] = batch.inputs
        signals, ranks = self._advance(state, given.scores, given.alerts, batch.absent)
        signals = self._gated(signals, state[:, 0])
        alerts = signals >= _set(self.threshold)
        return Output(ranks, alerts=alerts, signals=signals, states=state.tolist())

    def trace(self, output: Output, cohort: Cohort) -> Floats:
        """With all states in one array, since tuning does this hundreds of times."""
        states = np.zeros((len(cohort.lengths), 1 + self.width))
        ranks, signal = np.zeros(len(cohort.lengths)), np.empty(len(cohort.owner))
        votes = output.alerts if len(output.alerts) else np.zeros(len(signal), bool)
        starts = cohort.starts[np.argsort(-cohort.lengths, kind="stable")]
        for number, (users, _) in enumerate(cohort.rounds):
            n = len(users)  # the longest histories come first, so those who write are a slice
            rows = starts[:n] + number
            given = output.scores[rows], votes[rows]
            signal[rows], ranks[:n] = self._advance(states[:n], *given, ranks[n:])
        return self._gated(signal, cohort.position + 1.0)

    def _advance(
        self, state: Floats, scores: Floats, votes: Bools, absent: Floats
    ) -> tuple[Floats, Floats]:
        """Signals and ranking scores. `state`, a row of 1 + `width` per user, changes in place."""
        state[:, 0] += 1
        signal = self.signal(turn := Turn(scores, votes, state[:, 0], state[:, 1:], absent))
        return signal, self.rank(turn, signal)

    def _gated(self, signal: Floats, seen: Floats) -> Floats:
        return np.where(self.ready(seen) & (seen <= (self.until or np.inf)), signal, -np.inf)


class Threshold(SignalPolicy):
    """The latest score."""

    def signal(self, turn: Turn) -> Floats:
        return turn.scores


class Window(SignalPolicy):
    """The mean of the last `size` scores. With `pad`, the window starts full of zeros."""

    size: int | None = Field(None, ge=1, le=LONGEST_WINDOW)
    pad: bool = True
    grid: ClassVar = {"size": (1, 2, 3, 5, 7, 10, 15, 20, 30, 50)}

    @property
    def width(self) -> int:
        return int(_set(self.size))

    def signal(self, turn: Turn) -> Floats:
        count = self.width if self.pad else np.minimum(turn.seen, self.width)
        return np.asarray(_push(turn).sum(axis=1) / count)


class Vote(Window):
    """NLP-UNED's rule: the neighbours' vote alerts, and so does a window if it has a `size`."""

    scorer: Annotated[Stage, giving(Gives.SCORES | Gives.ALERTS)]
    size: int = Field(0, ge=0, le=LONGEST_WINDOW)
    grid: ClassVar = {}

    @model_validator(mode="after")
    def _no_window_no_threshold(self) -> Vote:
        if self.size == 0 and self.threshold is None:
            self.threshold = 0.0
        return self

    def signal(self, turn: Turn) -> Floats:
        return np.where(turn.votes, np.inf, super().signal(turn) if self.size else -np.inf)

    def rank(self, turn: Turn, signal: Floats) -> Floats:
        return turn.scores


class Count(SignalPolicy):
    """The `n`th highest of the last `of` scores, so that `n` of them must reach the threshold."""

    n: int | None = Field(None, ge=1, le=LONGEST_WINDOW)
    of: int | None = Field(None, ge=1, le=LONGEST_WINDOW)
    grid: ClassVar = {"n": (2, 3, 5), "of": (3, 5, 10, 20, 50)}

    @model_validator(mode="after")
    def _fits(self) -> Count:
        if self.n and self.of and self.n > self.of:
            raise ValueError("'n' cannot be more than 'of'")
        return self

    @property
    def width(self) -> int:
        return int(_set(self.of))

    def signal(self, turn: Turn) -> Floats:
        return _nth_highest(turn, int(_set(self.n)))

    def ready(self, seen: Floats) -> Any:
        return seen >= max(self.wait, _set(self.n))


class Consecutive(SignalPolicy):
    """The lowest of the last `n` scores, so that all of them must reach the threshold."""

    n: int | None = Field(None, ge=1, le=LONGEST_WINDOW)
    grid: ClassVar = {"n": (1, 2, 3, 4, 5, 7, 10)}

    @property
    def width(self) -> int:
        return int(_set(self.n))

    def signal(self, turn: Turn) -> Floats:
        return _nth_highest(turn, self.width)

    def ready(self, seen: Floats) -> Any:
        return seen >= max(self.wait, self.width)


class Average(SignalPolicy):
    """A moving average that starts at the first score and gives each later one weight `alpha`."""

    alpha: float | None = Field(None, gt=0, le=1)
    grid: ClassVar = {"alpha": (0.02, 0.05, 0.1, 0.2, 0.3, 0.5)}

    @property
    def width(self) -> int:
        return 1

    def signal(self, turn: Turn) -> Floats:
        weight = np.where(turn.seen == 1, 1, _set(self.alpha))
        turn.memory[:, 0] += weight * (turn.scores - turn.memory[:, 0])
        return turn.memory[:, 0]


class Accumulate(SignalPolicy):
    """The sum of what scores exceed `drift` by, never let below zero (a CUSUM)."""

    drift: float | None = None
    grid: ClassVar = {"drift": ()}  # tuning takes the values from the scores

    @property
    def width(self) -> int:
        return 1

    def signal(self, turn: Turn) -> Floats:
        turn.memory[:, 0] = np.maximum(turn.memory[:, 0] + turn.scores - _set(self.drift), 0)
        return turn.memory[:, 0]


class Falling(SignalPolicy):
    """The latest score, against a bar that starts `drop` above the threshold and falls to it."""

    drop: float | None = None
    half_life: float | None = Field(None, gt=0)  # in writings
    grid: ClassVar = {"drop": (), "half_life": (3, 10, 30)}

    def signal(self, turn: Turn) -> Floats:
        return turn.scores - _set(self.drop) * 0.5 ** ((turn.seen - 1) / _set(self.half_life))

    def rank(self, turn: Turn, signal: Floats) -> Floats:
        return turn.scores


class Relative(SignalPolicy):
    """How many standard deviations a user's latest score lies above the mean of all users'."""

    def signal(self, turn: Turn) -> Floats:
        everyone = np.concatenate([turn.scores, turn.absent])
        if np.ptp(everyone) == 0:
            return np.zeros_like(turn.scores)
        return np.asarray((turn.scores - everyone.mean()) / everyone.std())

    def rank(self, turn: Turn, signal: Floats) -> Floats:
        return turn.scores


class Standing(Falling):
    """How far a user's latest score lies above the mean of all users', against a falling bar.

    The distance is divided by the root of the standard deviation. Dividing by all of it would undo
    any change of scale, but would also alert on a like share of users however many are at risk.
    """

    def signal(self, turn: Turn) -> Floats:
        everyone = np.concatenate([turn.scores, turn.absent])
        lead = (turn.scores - everyone.mean()) / (np.sqrt(everyone.std()) or 1)
        return super().signal(turn._replace(scores=lead))


def _from_scores(setting: str, scores: Floats) -> list[float]:
    """Values for a setting that is on the scale of the scores."""
    spread = scores.std() * (np.array([0.25, 0.5, 1, 2, 4]))
    values = scores.mean() + spread / 2 if setting == "drift" else spread
    return sorted({float(f"{value:.4g}") for value in values})


def _resized(state: list[float] | None, size: int) -> list[float]:
    """A state as wide as today's settings need; they may be changed during a campaign.

    Scores that a narrower buffer has dropped count as the lowest that it kept.
    """
    seen, *kept = state or [0.0]
    dropped = [min(kept, default=0.0)] * (min(int(seen), size) - len(kept))
    return [seen, *kept, *dropped, *[0.0] * size][:size]


def _push(turn: Turn) -> Floats:
    """The score buffer, newest first, after taking in this round's scores."""
    turn.memory[:, 1:] = turn.memory[:, :-1]
    turn.memory[:, 0] = turn.scores
    return turn.memory


def _nth_highest(turn: Turn, n: int) -> Floats:
    """Of the buffered scores; the lowest, for a user who has fewer than `n`."""
    buffer = _push(turn)
    filled = np.arange(buffer.shape[1]) < turn.seen[:, None]
    ordered = np.sort(np.where(filled, buffer, -np.inf), axis=1)
    return np.asarray(ordered[np.arange(len(buffer)), -np.minimum(turn.seen, n).astype(int)])


def _set(setting: float | None) -> float:
    if setting is None:
        raise InputError("a policy has a setting left open; give it a value, or train the runs")
    return setting
