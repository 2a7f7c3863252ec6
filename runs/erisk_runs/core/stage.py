"""The one interface of encoders, scorers and policies."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict

from erisk_runs.core.folds import Cohort, Training
from erisk_runs.core.output import Gives, Output, State
from erisk_runs.core.parts import Part, read_as
from erisk_runs.core.writing import Writing
from erisk_runs.support.arrays import Floats, Ints, Matrix
from erisk_runs.support.errors import InputError
from erisk_runs.support.settings import held_by, kind_of, optional, validated

type Grid = Mapping[str, Sequence[Any]]  # values to try, by setting


@dataclass(frozen=True)
class Batch:
    """Writings to step through, with everything else in the same order.

    A stage that `remembers` gets at most one writing of each user.
    """

    writings: Sequence[Writing]
    inputs: Sequence[Output] = ()  # one for each of `Stage.inputs`
    states: Sequence[State] = ()
    histories: Sequence[Sequence[Writing]] = ()  # each ends with the writing itself
    pasts: Sequence[Sequence[Matrix]] = ()  # for each of `Stage.recalled`, its values likewise
    absent: Floats = field(default_factory=lambda: np.empty(0))  # other users' last ranking scores
    probe: bool = False  # a test of the stage itself, which no cache may answer

    def take(self, rows: Sequence[int] | Ints) -> Batch:
        return replace(
            self,
            writings=[self.writings[row] for row in rows],
            inputs=[output.take(rows) for output in self.inputs],
            states=self.states and [self.states[row] for row in rows],
            histories=self.histories and [self.histories[row] for row in rows],
            pasts=[[past[row] for row in rows] for past in self.pasts],
        )


class Reason(NamedTuple):
    """One thing that moved a writing's score, such as a word or a training neighbour."""

    kind: str
    text: str
    weight: float


class Stage(BaseModel):
    """A step from (states, writings) to (new states, output).

    Its fields are its settings in a runs file. A field of type `Scorer` or `Encoder` names an
    input, and one left at None is for `fit` to choose. `step` changes neither stage nor batch.
    """

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    gives: ClassVar[Gives]
    neutral: ClassVar[tuple[str, ...]] = ()  # settings that move no score

    # Runs share a stage by identity, whatever its settings.
    __hash__ = object.__hash__
    __eq__ = object.__eq__

    def step(self, batch: Batch) -> Output:
        raise NotImplementedError

    def explain(self, batch: Batch) -> list[Reason]:
        """What moved the score of the batch's one writing, weightiest first."""
        return []

    def close(self) -> None:
        """Let go of processes and connections."""

    # What a step is given

    @property
    def inputs(self) -> list[Stage]:
        return held_by(self, Stage)

    @property
    def implied(self) -> list[Stage]:
        """The last of the inputs, which it made for itself and shares with no other stage."""
        return []

    @property
    def recalled(self) -> list[Stage]:
        """Those of the inputs whose earlier outputs it reads too."""
        return []

    @property
    def stateful(self) -> bool:
        """Whether it gets each user's `Batch.states`, and gives the new ones in its output."""
        return False

    @property
    def reads_histories(self) -> bool:
        return False

    @property
    def remembers(self) -> bool:
        return self.stateful or self.reads_histories or bool(self.recalled)

    @property
    def tolerance(self) -> float:
        """How far an output may move when writings are batched differently."""
        return 1e-4

    def as_read(self, batch: Batch) -> Batch:
        """The batch that `step` gets."""
        return batch

    def history_as_read(self, history: Sequence[Writing]) -> Sequence[Writing]:
        """Likewise for a whole history, as `fit` gets it."""
        return history

    def require(self, wanted: Gives) -> None:
        """Called for each use of the stage in a runs file. Raises if it cannot serve that use."""
        if wanted not in self.gives:
            raise ValueError(f"needs {wanted}, but '{self.kind}' gives {self.gives}")

    # Learning

    @property
    def needs_training(self) -> bool:
        """Whether `step` needs `fit` or `load` to have been called."""
        return False

    @property
    def learns(self) -> bool:
        """Whether its output depends on the training users. If not, all folds can share it."""
        return self.needs_training

    @property
    def fitted_elsewhere(self) -> bool:
        """Whether it was handed over with what it learnt, from users that we do not know."""
        return False

    def fit(self, training: Training) -> Output | None:
        """Learn from all the training users. The inputs' outputs are in `training.outputs`.

        A stage that reads labels returns its output for `training.writings`, each row from a model
        that never saw its user: see `Training.held_out`. Any other returns None, and is played.
        """
        return None

    @property
    def learns_a_space(self) -> bool:
        """Whether each fit gives its vectors other axes, so that held-out ones do not compare."""
        return False

    def vectors_for(self, training: Training, fold: int | None) -> Matrix:
        """Every row's vector, in the space that a fold, or with None the campaign, will have."""
        return training.outputs[self].vectors

    def output_for(self, training: Training, fold: int | None) -> Output:
        """The held-out output, with those vectors."""
        return training.outputs[self]._replace(vectors=self.vectors_for(training, fold))

    def require_one_space(self) -> None:
        """Called by a stage that takes its held-out vectors as they are."""
        if self.learns_a_space:
            raise InputError(
                f"the vectors of '{self.kind}' have other axes in each fold, so only 'learner', "
                "'meaning' and 'history-rnn' can learn from them"
            )

    def unfitted_copy(self) -> Self:
        """The stage as a new process would build it, before any `load`."""
        return self.model_validate(dict(self))

    def stand_in(self) -> Stage:
        """What another process needs of it, when it is sent its whole output too."""
        return _StandIn()

    def check_storable(self) -> None:
        """Raise if a models folder could not hold this stage."""

    def save(self, folder: Path) -> None:
        """Write what `fit` learned into an empty folder."""

    def load(self, folder: Path) -> None:
        """Read back what `save` wrote. The stage's inputs are loaded already."""

    # What it is

    @property
    def kind(self) -> str:
        return kind_of(self)

    def settings(self, locate: Callable[[Path], str]) -> dict[str, Any]:
        """The stage's table in a runs file. `locate` spells a path as that file must."""
        unspelt = {name: field.exclude_if for name, field in type(self).model_fields.items()}
        spelt = {n: value for n, value in self if not ((skip := unspelt[n]) and skip(value))}
        return {"kind": self.kind, **spelt}

    def sources(self) -> list[Path]:
        """The team's files that decide the output, beside the settings."""
        return []

    @property
    def loaded_sources(self) -> str:
        """A digest of those files as they were when the stage read them; blank without any."""
        return ""

    @property
    def pretrained_identity(self) -> str:
        """Of a pretrained model that is fetched by its name at every start."""
        return ""


class _StandIn(Stage):
    """Holds the place of a stage whose output is known."""

    gives = ~Gives(0)


class TextStage(Stage):
    """A stage that reads text: by default the user's own, of this round."""

    reads: Part = optional("own")
    last: int = optional(1, ge=1, le=10_000)  # so many rounds' texts as one

    @property
    def reads_histories(self) -> bool:
        return self.last > 1

    def as_read(self, batch: Batch) -> Batch:
        if self.reads == "own" and self.last == 1:
            return batch
        histories = batch.histories or [[writing] for writing in batch.writings]
        return replace(batch, writings=[read_as(h[-self.last :], self.reads) for h in histories])

    def history_as_read(self, history: Sequence[Writing]) -> Sequence[Writing]:
        if self.reads == "own" and self.last == 1:
            return history
        spans = (history[max(0, end - self.last) : end] for end in range(1, len(history) + 1))
        return [read_as(span, self.reads) for span in spans]


def giving(wanted: Gives) -> AfterValidator:
    def checked(stage: Stage) -> Stage:
        stage.require(wanted)
        return stage

    return AfterValidator(checked)


Scorer = Annotated[Stage, giving(Gives.SCORES)]
Encoder = Annotated[Stage, giving(Gives.VECTORS)]


class Policy(Stage):
    """From a round's scores to alerts and ranking scores, by a signal that reaches a threshold."""

    gives = Gives.ALERTS | Gives.SCORES

    scorer: Scorer
    threshold: float | None = None

    @property
    def stateful(self) -> bool:
        return True

    @property
    def open_settings(self) -> list[str]:
        """Those that are left to the search."""
        return ["threshold"] * (self.threshold is None)

    @property
    def needs_training(self) -> bool:
        return bool(self.open_settings)

    def with_settings(self, **settings: Any) -> Self:
        return self.model_validate(dict(self) | settings)

    def check_setting(self, setting: Mapping[str, Any]) -> None:
        """Raise if no search could give it this value."""
        validated(type(self), {"scorer": self.scorer, **setting})

    def variants(self, scores: Floats, search: Grid) -> Iterator[Self]:
        """With each combination of `search` and of its open settings but the threshold."""
        return (self.with_settings(**values) for values in combinations(search))

    def reopened(self, search: Grid) -> tuple[Self, Grid]:
        """What `tune` searches again, given the run's own `search`."""
        return self.with_settings(threshold=None), search

    def trace(self, output: Output, cohort: Cohort) -> Floats:
        """The held-out signal after every writing of a cohort, from the scorer's output.

        At +inf it alerts whatever the threshold, and at -inf it never does.
        """
        raise NotImplementedError


def combinations(grid: Grid) -> Iterator[dict[str, Any]]:
    return (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))


def in_order(stages: Sequence[Stage]) -> list[Stage]:
    """The stages and all that they draw on, each once and after its inputs."""
    ordered: dict[Stage, None] = {}

    def visit(stage: Stage) -> None:
        if stage not in ordered:
            for source in stage.inputs:
                visit(source)
            ordered[stage] = None

    for stage in stages:
        visit(stage)
    return list(ordered)
