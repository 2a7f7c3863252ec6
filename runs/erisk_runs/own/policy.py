"""A team's function or class as a policy."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numpy as np

from erisk_runs.own.code import Call, Code
from erisk_runs.own.values import freeze, numbers, plain, thaw
from erisk_runs.policies import Policy
from erisk_runs.recovery import BadOutput
from erisk_runs.stage import Batch, Stage, Step, scores_of


class OwnPolicy(Policy):
    """Calls `decide(scores)`, which returns alerts, or alerts and ranking scores."""

    options: dict[str, Any]
    _code: Code
    _call: Call

    @classmethod
    def build(cls, reference: Any, options: dict[str, Any], folder: Path, scorer: Stage) -> Self:
        return cls._of(Code.find(reference, folder), options, scorer)

    @classmethod
    def _of(cls, code: Code, options: dict[str, Any], scorer: Stage) -> Self:
        options = plain(options)
        policy = cls(scorer=scorer, options=options)
        offered = ("states", "writings", "resting")
        policy._code = code
        policy._call = Call.of(code, code.create(options), "decide", "scores", offered, options)
        return policy

    def with_options(self, options: dict[str, Any]) -> Self:
        return self._of(self._code, self.options | options, self.scorer)

    def anew(self) -> Self:
        return self.with_options({})

    @property
    def kind(self) -> str:
        return self._code.reference(lambda path: path.name)

    def settings(self, locate: Callable[[Path], str]) -> dict[str, Any]:
        return {"kind": self._code.reference(locate), "scorer": self.scorer, **self.options}

    def sources(self) -> list[Path]:
        return self._code.sources

    def check_storable(self) -> None:
        self._code.check_findable()

    def step(self, batch: Batch) -> Step:
        scores, states = scores_of(batch.inputs[0]), thaw(batch.states)
        returned = self._call(
            scores.tolist(),
            states=states,
            writings=list(batch.writings),
            resting=batch.resting.tolist(),
        )
        paired = isinstance(returned, tuple) and len(returned) == 2 and np.ndim(returned[0]) > 0
        alerts, ranks = returned if paired else (returned, scores)
        alerts = numbers(alerts, len(scores), "decisions")
        if not np.isin(alerts, (0, 1)).all():
            raise BadOutput("it returned decisions other than 0 and 1")
        output = np.column_stack([alerts, numbers(ranks, len(scores), "ranking scores")])
        return Step(output, freeze(states, len(scores)))
