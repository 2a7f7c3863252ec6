"""The one interface of encoders, scorers and policies."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from erisk_runs.writing import Writing

if TYPE_CHECKING:
    from erisk_runs.training import Training

Part = TypeVar("Part")
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
State = Any  # plain data that JSON keeps exactly; None for a user not met yet
Output = Any  # an array or a sparse matrix, with a row for each writing


@dataclass(frozen=True)
class Batch:
    """Writings to step through, with everything else in the same order.

    A stage that keeps state or reads histories gets at most one writing of each user.
    """

    writings: Sequence[Writing]
    inputs: Sequence[Output] = ()  # the outputs of `Stage.inputs`
    states: Sequence[State] = ()
    histories: Sequence[Sequence[Writing]] = ()  # each ends with the writing itself
    resting: Floats = field(default_factory=lambda: np.empty(0))  # absent users' last ranks
    probe: bool = False  # a test of the stage itself, which no cache may answer

    def take(self, rows: Sequence[int] | Ints) -> Batch:
        return replace(
            self,
            writings=[self.writings[row] for row in rows],
            inputs=[output[np.asarray(rows, dtype=int)] for output in self.inputs],
            states=self.states and [self.states[row] for row in rows],
            histories=self.histories and [self.histories[row] for row in rows],
        )


class Step(NamedTuple):
    """A scorer's output is a vector of scores, or a matrix with the scores in its first column."""

    output: Output
    states: Sequence[State] = ()


class Reason(NamedTuple):
    """One thing that moved a writing's score, such as a word or a training neighbour."""

    kind: str
    text: str
    weight: float


class Stage(BaseModel):
    """A step from (states, writings) to (new states, output).

    Its fields are its settings in a runs file. A field that holds stages names its inputs, and
    one left at None is for `fit` to choose. `step` changes neither the stage nor the batch.
    """

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    # Runs share a stage by identity, whatever its settings.
    __hash__ = object.__hash__
    __eq__ = object.__eq__

    @property
    def kind(self) -> str:
        return re.sub(r"(?<!^)(?=[A-Z])", "-", type(self).__name__).lower()

    def settings(self, locate: Callable[[Path], str]) -> dict[str, Any]:
        """The stage's table in a runs file. `locate` spells a path as that file must."""
        return {"kind": self.kind, **dict(self)}

    @property
    def inputs(self) -> list[Stage]:
        return held_by(self, Stage)

    @property
    def stateful(self) -> bool:
        return False

    @property
    def reads_histories(self) -> bool:
        return False

    @property
    def needs_training(self) -> bool:
        """Whether `step` needs `fit` or `load` to have been called."""
        return False

    @property
    def tolerance(self) -> float:
        """How far an output may move when writings are batched differently."""
        return 1e-4

    def step(self, batch: Batch) -> Step:
        raise NotImplementedError

    def fit(self, training: Training) -> Output:
        """Learn from all the training users, and return the output for `training.writings`.

        Each row must come from a model that never saw its user's label: see `Training.splits`.
        """
        return training.play(self)

    def check_storable(self) -> None:
        """Raise if a runs file could not name this stage."""

    def save(self, folder: Path) -> None:
        """Write what `fit` learned into an empty folder."""

    def load(self, folder: Path) -> None:
        """Read back what `save` wrote. The stage's inputs are loaded already."""

    def sources(self) -> list[Path]:
        """The team's files that decide the output, beside the settings."""
        return []

    @property
    def borrowed(self) -> str:
        """The identity of a pretrained model that is fetched by its name at every start."""
        return ""

    def anew(self) -> Self:
        """The stage as a new process would build it, before any `load`."""
        return self.model_validate(dict(self))

    def explain(self, batch: Batch) -> list[Reason]:
        """What moved the score of the batch's one writing, weightiest first."""
        return []

    def close(self) -> None:
        """Let go of processes and connections."""


def held_by[Part](settings: BaseModel, kind: type[Part]) -> list[Part]:
    """The parts of this kind that its fields hold, alone or in lists."""
    values = (value if isinstance(value, list) else [value] for _, value in settings)
    return [item for items in values for item in items if isinstance(item, kind)]


def as_table(states: Sequence[Sequence[float]]) -> Floats:
    """States of one width, a row each. This takes half the time of `np.array`."""
    return np.fromiter(chain.from_iterable(states), float).reshape(len(states), -1)


def scores_of(output: Output) -> Floats:
    """A scorer's scores, without any further columns."""
    scores = np.asarray(output, dtype=np.float64)
    return scores if scores.ndim == 1 else scores[:, 0]


def in_order(stages: Sequence[Stage]) -> list[Stage]:
    """The stages and all that they draw on, each once and after its inputs."""
    ordered: dict[Stage, None] = {}
    for stage in stages:
        ordered.update(dict.fromkeys([*in_order(stage.inputs), stage]))
    return list(ordered)
