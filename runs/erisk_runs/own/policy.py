"""A team's function or class as a policy."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from erisk_runs.core.folds import Cohort, Fold, Training
from erisk_runs.core.output import Output
from erisk_runs.core.recovery import BadOutput
from erisk_runs.core.stage import Batch, Policy, Stage
from erisk_runs.core.stepping import play
from erisk_runs.own.code import Call, Code
from erisk_runs.own.instance import Instance
from erisk_runs.own.values import freeze, numbers, plain, thaw
from erisk_runs.support.arrays import Floats, Ints
from erisk_runs.support.errors import InputError
from erisk_runs.support.settings import validated

OFFERED = ("states", "writings", "resting")


class OwnPolicy(Instance, Policy):
    """Calls `decide(scores)` for alerts, or `signal(scores)` for what to hold against a threshold.

    Either may return ranking scores too. A class may also have `fit(users, scores)`.
    """

    @classmethod
    def build(cls, reference: Any, table: dict[str, Any], folder: Path, scorer: Stage) -> Self:
        return cls._of(Code.find(reference, folder), table, scorer)

    @classmethod
    def _of(cls, code: Code, table: dict[str, Any], scorer: Stage) -> Self:
        options = plain(table)
        threshold = options.pop("threshold", None) if _gives_signals(code) else None
        policy = validated(cls, {"scorer": scorer, "threshold": threshold, "options": options})
        policy._begin(code, ["scores"])
        return policy

    def step(self, batch: Batch) -> Output:
        scores, states = batch.inputs[0].scores, thaw(batch.states)
        offered = {
            "states": states,
            "writings": list(batch.writings),
            "resting": batch.absent.tolist(),
        }
        returned, count = self._call(scores.tolist(), **offered), len(scores)
        paired = isinstance(returned, tuple) and len(returned) == 2 and np.ndim(returned[0]) > 0
        if _gives_signals(self._code):
            signals = numbers(returned[0] if paired else returned, count, "signals")
            bar = np.inf if self.threshold is None else self.threshold
            output = Output(signals, alerts=signals >= bar, signals=signals)
        else:
            alerts = numbers(returned[0] if paired else returned, count, "decisions")
            if not np.isin(alerts, (0, 1)).all():
                raise BadOutput("it returned decisions other than 0 and 1")
            output = Output(scores, alerts=alerts > 0)
        ranks = numbers(returned[1], count, "ranking scores") if paired else output.scores
        return output._replace(scores=ranks, states=freeze(states, count))

    @property
    def open_settings(self) -> list[str]:
        return super().open_settings if _gives_signals(self._code) else []

    @property
    def needs_training(self) -> bool:
        return self._has_fit or super().needs_training

    def with_settings(self, **settings: Any) -> Self:
        """A new instance, which has learned nothing."""
        if not _gives_signals(self._code) and settings.get("threshold", 0) is None:
            del settings["threshold"]  # there is none of ours to open
        return self._of(self._code, self._table | settings, self.scorer)

    def check_setting(self, setting: Mapping[str, Any]) -> None:
        self.with_settings(**setting)

    def trace(self, output: Output, cohort: Cohort) -> Floats:
        if not isinstance(cohort, Training):
            raise InputError("a policy of one's own is tuned on a corpus, not on a table of scores")

        def attempt(fold: Fold) -> Output:
            self._fit(cohort, fold.seen)
            self._try_storing(cohort, fold)
            return play(self, cohort).take(fold.held)  # a policy sees whole rounds

        played = cohort.held_out(attempt) if self._has_fit else play(self, cohort)
        return played.signals if len(played.signals) else np.where(played.alerts, np.inf, -np.inf)

    def fit(self, training: Training) -> None:
        if self._has_fit:
            self._fit(training, training.rows)

    def unfitted_copy(self) -> Self:
        return self.with_settings()

    def settings(self, locate: Callable[[Path], str]) -> dict[str, Any]:
        return {"kind": self._code.reference(locate), "scorer": self.scorer, **self._table}

    @property
    def _table(self) -> dict[str, Any]:
        return self.options | ({} if self.threshold is None else {"threshold": self.threshold})

    def _fit(self, training: Training, rows: Ints) -> None:
        authors, scores = (
            training.authors(rows),
            training.by_user(training.outputs[self.scorer].scores),
        )
        offered = {"scores": [scores[author].copy() for author in authors]}
        self._fit_new([training.users[a] for a in authors], offered)

    def _use(self, instance: Any) -> None:
        method = "signal" if _gives_signals(self._code) else "decide"
        self._instance = instance
        self._call = Call.of(self._code, instance, method, "scores", OFFERED, self.options)


def _gives_signals(code: Code) -> bool:
    return hasattr(code.target, "signal") and not hasattr(code.target, "decide")
