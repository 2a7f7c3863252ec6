"""From a runs file's tables to a graph of shared stages."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, cast, get_origin

from pydantic import BaseModel, ConfigDict, Field

from erisk_runs.core.runs import Goal, Run, Runs, TrainingSettings
from erisk_runs.core.stage import Policy, Stage, in_order
from erisk_runs.own.code import is_reference
from erisk_runs.own.policy import OwnPolicy
from erisk_runs.own.stage import OwnStage
from erisk_runs.runs_file.kinds import POLICIES, STAGES
from erisk_runs.support.errors import InputError, at, suggest
from erisk_runs.support.libraries import naming_extras
from erisk_runs.support.settings import fields_holding, free_name, validated

MOST_STAGES = 100

type Table = dict[str, Any]
type Pool = list[tuple[Any, Any]]


class TunedOn(BaseModel):
    """What the thresholds that `tune` wrote hold for."""

    model_config = ConfigDict(extra="forbid")

    threads: bool = False
    code: dict[str, str] = {}  # as `Runs.code`


class RunsFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    models: str | None = None  # trained stages that the runs may name
    training: Table = {}
    stage: dict[str, Table] = Field({}, max_length=MOST_STAGES)
    run: list[Table] = Field(min_length=1, max_length=MOST_STAGES)
    tuned_on: TunedOn = TunedOn()


class _RunTable(BaseModel):
    model_config = ConfigDict(extra="forbid", arbitrary_types_allowed=True)

    name: str = Field(min_length=1)
    scorer: Any
    policy: Any = "threshold"
    metric: Goal = "latency_f1"
    search: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}


def build_graph(
    file: RunsFile, folder: Path, ready: Mapping[Stage, str] = {}, pool: Pool | None = None
) -> Runs:
    """Paths in the file are relative to `folder`. It may name stages that are `ready`.

    Files that are built with one `pool` share the stages and runs that they spell alike.
    """
    builder = _Builder(file.stage, folder.resolve(), ready, pool)
    try:
        with naming_extras():
            for number, table in enumerate(file.run, 1):
                with at(f"run '{table['name']}'" if table.get("name") else f"run number {number}"):
                    builder.add_run(validated(_RunTable, table), file.training)
        with at("training"):
            training = validated(TrainingSettings, file.training)
        used = filter(builder.names.__contains__, in_order([run.scorer for run in builder.runs]))
        return Runs(builder.runs, {stage: builder.names.pop(stage) for stage in used}, training)
    finally:
        for stage in builder.names:  # such as the scorer that a filter has copied
            stage.close()


def build_policy(spec: Any, scorer: Stage, folder: Path = Path()) -> Policy:
    kind, settings = _split(_table(spec))
    if is_reference(kind):
        return OwnPolicy.build(kind, settings, folder, scorer)
    if kind not in POLICIES:
        raise InputError(f"unknown kind '{kind}'; {suggest(kind, POLICIES)}")
    policy: Policy = validated(POLICIES[kind].load(), settings | {"scorer": scorer})
    return policy


class _Builder:
    """Builds each stage once, however many runs name it or spell it out."""

    def __init__(
        self, tables: dict[str, Table], folder: Path, ready: Mapping[Stage, str], pool: Pool | None
    ) -> None:
        for name in tables.keys() & ready.values():
            raise InputError(f"the models already have a stage '{name}'")
        self.folder, self.pool = folder, pool
        self.tables: dict[str, Table] = {**tables, **{name: {} for name in ready.values()}}
        self.names, self.runs = dict(ready), list[Run]()
        self.built: list[tuple[Any, Stage]] = [(name, stage) for stage, name in ready.items()]
        self.building: list[Any] = []

    def add_run(self, run: _RunTable, training: Table) -> None:
        if any(run.name == other.name for other in self.runs):
            raise InputError("two runs have this name")
        scorer = self.stage(run.scorer)
        with at("policy"):
            policy = build_policy(run.policy, scorer, self.folder)
        with at("search"):  # each value alone, so that a mistake does not wait for training to end
            for setting in ({name: v} for name, values in run.search.items() for v in values):
                policy.check_setting(setting)
        spelling = dict(run) | {"scorer": scorer, "training": training}
        self.runs.append(
            self._pooled(Run, spelling, lambda: Run(run.name, policy, run.metric, run.search))
        )

    def stage(self, spec: Any) -> Stage:
        named = isinstance(spec, str) and spec in self.tables
        table = self.tables[spec] if named else _table(spec)
        identity = spec if named else table
        for known, stage in self.built:
            if known == identity:
                return stage
        if identity in self.building:
            raise InputError(f"stage '{spec}' draws on itself")
        self.building.append(identity)
        with at(f"stage '{spec}'" if named else "scorer"):
            stage = self._build(table)
        self.building.pop()
        self.built.append((identity, stage))
        self.names[stage] = (
            spec if named else free_name(stage.kind, {*self.tables, *self.names.values()})
        )
        return stage

    def run(self, name: Any) -> Run:
        earlier = {run.name: run for run in self.runs}
        if not isinstance(name, str) or name not in earlier:
            raise InputError(f"no run '{name}' comes before this one")
        return earlier[name]

    def _build(self, table: Table) -> Stage:
        kind, settings = _split(table)
        if is_reference(kind):
            wired = OwnStage.wired(kind, settings, self.folder)
            for key in wired:
                settings[key] = {
                    name: self.stage(spec) for name, spec in sorted(settings[key].items())
                }
            return self._pooled(
                kind, settings, lambda: OwnStage.build(kind, settings, self.folder, wired)
            )
        if kind not in STAGES:
            hint = suggest(kind, [*STAGES, *self.tables])
            raise InputError(f"'{kind}' is no stage, kind or FILE.py:NAME; {hint}")
        model: type[Stage] = STAGES[kind].load()
        for part, find in ((Stage, self.stage), (Run, self.run)):
            for name in filter(settings.__contains__, fields_holding(model, part)):
                specs, listed = settings[name], get_origin(model.model_fields[name].annotation)
                specs = [specs] if listed is list and not isinstance(specs, list) else specs
                settings[name] = [*map(find, specs)] if isinstance(specs, list) else find(specs)
        return self._pooled(kind, settings, lambda: validated(model, settings, self.folder))

    def _pooled[Part](self, kind: Any, settings: Table, build: Callable[[], Part]) -> Part:
        if self.pool is None:
            return build()
        key = kind, settings, self.folder
        if (found := next((part for known, part in self.pool if known == key), None)) is None:
            self.pool.append((key, found := build()))
        return cast(Part, found)


def _table(spec: Any) -> Table:
    return spec if isinstance(spec, dict) else {"kind": spec}


def _split(table: Table) -> tuple[Any, Table]:
    settings = dict(table)
    kind = settings.pop("kind", None)
    if not (isinstance(kind, str) or is_reference(kind)):
        raise InputError("'kind' is missing, or is no name, function, class or object with `score`")
    return kind, settings
