"""A set of runs, and the stages that they share."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

import orjson
from pydantic import BaseModel, ConfigDict, Field

from erisk_runs.core.output import Output
from erisk_runs.core.stage import Grid, Policy, Stage, in_order
from erisk_runs.support.arrays import Ints
from erisk_runs.support.errors import InputError, some
from erisk_runs.support.files import digest_of
from erisk_runs.support.settings import held_by

Goal = Literal["latency_f1", "f1", "f05", "erde5", "erde50"]


class TrainingSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    folds: int = Field(3, ge=2, le=20)
    seed: int = Field(0, ge=0, lt=2**31)


@dataclass(eq=False)
class Run:
    name: str
    policy: Policy
    metric: Goal = "latency_f1"  # what its open settings are tuned for
    search: Grid = field(default_factory=dict)  # policy settings to try

    @property
    def scorer(self) -> Stage:
        return self.policy.scorer

    @property
    def voters(self) -> list[Run]:
        """The runs whose alerts its scorer draws on, each after its own voters."""
        heeded = (run for stage in in_order([self.scorer]) for run in held_by(stage, Run))
        return list(dict.fromkeys(heeded))


class HeldOut(NamedTuple):
    """The training users' scores and alerts, each from models that never saw their label."""

    histories: list[str]  # a digest of each user's writings
    lengths: list[int]
    marks: Ints  # of all their writings
    outputs: dict[str, Output]  # by stage


@dataclass
class Runs:
    """Runs in submission order. `names` has every stage below the policies."""

    runs: list[Run]
    names: dict[Stage, str]
    training: TrainingSettings = field(default_factory=TrainingSettings)
    fitted: set[Stage] = field(default_factory=set)
    models: Path | None = None  # the stored version that the fitted stages come from
    trained_on_threads: bool = False
    edited: list[str] = field(default_factory=list)  # stages whose code has changed since then
    held_out: HeldOut | None = None  # of a training in this process

    @property
    def stages(self) -> dict[str, Stage]:
        """Every stage after its inputs, under the key that its state is stored by."""
        keys = self.names | {run.policy: f"{run.name}/{run.policy.kind}" for run in self.runs}
        implied = {s: f"{key}/{s.kind}" for stage, key in self.names.items() for s in stage.inputs}
        return {(implied | keys)[stage]: stage for stage in in_order([r.policy for r in self.runs])}

    @property
    def spelt(self) -> dict[str, Stage]:
        """The stages that the runs file spells out: all but those that another one implies."""
        return {k: s for k, s in self.stages.items() if s in self.names or isinstance(s, Policy)}

    @property
    def untrained(self) -> list[str]:
        unfitted = {key: stage for key, stage in self.spelt.items() if stage not in self.fitted}
        return [key for key, stage in unfitted.items() if stage.needs_training]

    @property
    def code(self) -> dict[str, str]:
        """By stage, a digest of the team's files as they were loaded."""
        return {key: s.loaded_sources for key, s in self.stages.items() if s.loaded_sources}

    def edited_since(self, code: Mapping[str, str]) -> list[str]:
        """The stages for which an earlier `code` has another digest."""
        return [k for k, s in self.stages.items() if code.get(k) not in {None, s.loaded_sources}]

    def require_unedited(self) -> None:
        if self.edited:
            files = {file for key in self.edited for file in self.stages[key].sources()}
            newest = max(files, key=lambda file: file.stat().st_mtime, default=None)
            trained = any(self.stages[key] in self.fitted for key in self.edited)
            raise InputError(
                f"the code or files of {some(self.edited)} have changed since "
                f"{f'{self.models} was trained' if trained else 'the runs were tuned'}"
                f"{f' (most lately {newest})' if newest else ''}, so the thresholds may not hold. "
                f"{'Train' if trained else 'Tune'} again, or pass --accept-changes"
            )

    def describe(self, folder: Path, *, whole: bool = True) -> dict[str, Any]:
        """The runs file that gives these runs when it lies in `folder`.

        Unless `whole`, it refers to stored models instead of spelling their stages out.
        """
        stages = [stage for stage in self.spelt.values() if stage in self.names]
        head: dict[str, Any] = {"training": self.training.model_dump()}
        if self.models and not whole:
            head = {"models": relative(self.models, folder)} | head
            stages = [stage for stage in stages if stage not in self.fitted]
        tables = {self.names[stage]: self._table(stage, folder) for stage in stages}
        runs = [self._run_table(run, folder) for run in self.runs]
        return head | ({"stage": tables} if tables else {}) | {"run": runs}

    def fingerprints(self) -> dict[str, str]:
        """By stage. They change with settings, wiring and the team's code, but not with a move."""
        keys = {stage: key for key, stage in self.spelt.items()}
        return ({"the models": self.models.name} if self.models else {}) | {
            key: " ".join([fingerprint(stage), *filter(None, map(keys.get, stage.inputs))])
            for stage, key in keys.items()
        }

    def close(self) -> None:
        for stage in self.stages.values():
            stage.close()

    def _run_table(self, run: Run, folder: Path) -> dict[str, Any]:
        policy = self._table(run.policy, folder)
        table = {"name": run.name, "scorer": policy.pop("scorer"), "policy": policy}
        return table | {"metric": run.metric} | ({"search": run.search} if run.search else {})

    def _table(self, stage: Stage, folder: Path) -> dict[str, Any]:
        def plain(value: Any) -> Any:
            if isinstance(value, list | tuple):
                return [plain(item) for item in value]
            if isinstance(value, dict):
                return {name: plain(item) for name, item in value.items() if item is not None}
            if isinstance(value, Stage):
                return self.names[value]
            if isinstance(value, Run):
                return value.name
            if isinstance(value, Path):
                return relative(value, folder)
            return value.model_dump() if isinstance(value, BaseModel) else value

        table: dict[str, Any] = plain(stage.settings(lambda path: relative(path, folder)))
        return table


def fingerprint(stage: Stage) -> str:
    """A digest of one stage's files, and of its settings but for those that it calls `neutral`."""

    def plain(value: Any) -> Any:
        if isinstance(value, BaseModel) and not isinstance(value, Stage):
            return value.model_dump()
        return None  # inputs have their own fingerprints, and files count by their contents

    settings = stage.settings(lambda path: path.name)
    telling = {name: value for name, value in settings.items() if name not in stage.neutral}
    for name, value in stage:  # a stage spelt out inside this one has neutral settings too
        if isinstance(value, Stage) and isinstance(telling.get(name), dict):
            telling[name] = fingerprint(value)
    contents = digest_of(stage.sources()) + stage.pretrained_identity
    spelt = orjson.dumps(
        [telling, contents], plain, orjson.OPT_SORT_KEYS | orjson.OPT_PASSTHROUGH_DATACLASS
    )
    return hashlib.sha256(spelt).hexdigest()


def relative(path: Path, folder: Path) -> str:
    """A path that stays true when a project moves as a whole."""
    path, folder = Path(os.path.abspath(path)), folder.resolve()  # noqa: PTH100 (keeps links)
    return Path(os.path.relpath(path, folder) if path.anchor == folder.anchor else path).as_posix()
