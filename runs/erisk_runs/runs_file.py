"""Reading runs files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import BaseModel, ConfigDict, Field

from erisk_runs.errors import InputError, at, suggest
from erisk_runs.kinds import Kinds
from erisk_runs.metrics import Goal
from erisk_runs.own import OwnPolicy, OwnScorer, is_reference
from erisk_runs.policies import POLICIES, Policy
from erisk_runs.presets import PRESETS
from erisk_runs.runs import Run, Runs, TrainingSettings
from erisk_runs.stage import Stage, in_order
from erisk_runs.validation import read_toml, validated

ENCODERS = "erisk_runs.encoders"
KINDS = Kinds(ENCODERS, "erisk_runs.scorers")
MOST_STAGES = 100

Table = dict[str, Any]


class _RunTable(BaseModel):
    model_config = ConfigDict(extra="forbid", arbitrary_types_allowed=True)

    name: str = Field(min_length=1)
    scorer: Any
    policy: Any = "threshold"
    metric: Goal = "latency_f1"
    search: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    models: str | None = None  # trained stages that the runs may name
    training: Table = {}
    stage: dict[str, Table] = Field({}, max_length=MOST_STAGES)
    run: list[Table] = Field(min_length=1, max_length=MOST_STAGES)


def find_runs(source: str | Path) -> Path:
    """The file of a preset's name or of a path."""
    path = PRESETS.get(str(source), Path(source))
    if not path.is_file():
        raise InputError(f"{source} is neither a runs file nor a preset ({', '.join(PRESETS)})")
    return path


def read_runs(
    source: str | Path, overrides: Mapping[str, Any] = {}, version: str | None = None
) -> Runs:
    """Read a preset or a file. `overrides` maps `STAGE.SETTING` or `training.SETTING` to values.

    If the file names a models folder that holds `version`, that is loaded instead of the newest.
    """
    path = find_runs(source)
    with at(str(source)):
        file = validated(_File, read_toml(path))
        tables = file.stage | {"training": file.training}
        for key, value in overrides.items():
            name, _, setting = key.rpartition(".")
            if name not in tables:
                raise InputError(f"cannot set '{key}': no stage '{name}'; {suggest(name, tables)}")
            tables[name][setting] = value
        if file.models and version and (path.parent / file.models / version).is_dir():
            file.models = f"{file.models}/{version}"
        return build_runs(dict(file), path.parent)


def build_runs(document: Mapping[str, Any], folder: Path = Path()) -> Runs:
    """Build what a runs file describes. Paths in it are relative to `folder`."""
    file = validated(_File, document)
    builder = _Builder(file.stage, folder.resolve())
    stored = builder.take_from(folder / file.models) if file.models else None
    runs: list[Run] = []
    for number, table in enumerate(file.run, 1):
        with at(f"run '{table['name']}'" if table.get("name") else f"run number {number}"):
            run = validated(_RunTable, table)
            if any(run.name == other.name for other in runs):
                raise InputError("two runs have this name")
            scorer = builder.stage(run.scorer)
            _check_fit("scorer", scorer)
            with at("policy"):
                policy = builder.policy(run.policy, scorer)
            with at("search"):
                _check_search(policy, run.search)
            runs.append(Run(run.name, policy, run.metric, run.search))
    with at("training"):
        training = validated(TrainingSettings, file.training)
    names = {stage: builder.names[stage] for stage in in_order([run.scorer for run in runs])}
    for stage in builder.names.keys() - names:  # such as the scorer that a filter has copied
        stage.close()
    if stored:
        return Runs(runs, names, training, stored.fitted, stored.models, stored.trained_on_threads)
    return Runs(runs, names, training)


class _Builder:
    """Builds each stage once, however many runs name it or spell it out."""

    def __init__(self, tables: dict[str, Table], folder: Path) -> None:
        self.tables, self.folder = dict(tables), folder
        self.names: dict[Stage, str] = {}
        self.built: list[tuple[Any, Stage]] = []
        self.building: list[Any] = []

    def take_from(self, models: Path) -> Runs:
        from erisk_runs.models import load_models  # which reads runs files in its turn

        stored = load_models(models)
        for stage, name in stored.names.items():
            if name in self.tables:
                raise InputError(f"the models already have a stage '{name}'")
            self.tables[name], self.names[stage] = {}, name
            self.built.append((name, stage))
        return stored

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
        self.names[stage] = spec if named else self._free_name(stage.kind)
        return stage

    def policy(self, spec: Any, scorer: Stage) -> Policy:
        kind, settings = _split(_table(spec))
        if is_reference(kind):
            return OwnPolicy.build(kind, settings, self.folder, scorer=scorer)
        if kind not in POLICIES:
            raise InputError(f"unknown kind '{kind}'; {suggest(kind, POLICIES)}")
        return validated(POLICIES[kind], settings | {"scorer": scorer})

    def _build(self, table: Table) -> Stage:
        kind, settings = _split(table)
        if is_reference(kind):
            return OwnScorer.build(kind, settings, self.folder)
        if kind not in KINDS:
            hint = suggest(kind, [*KINDS, *self.tables])
            raise InputError(f"'{kind}' is no stage, kind or FILE.py:NAME; {hint}")
        model: type[Stage] = KINDS.load(kind)
        for name, field in model.model_fields.items():
            if name in settings and _holds_stages(field.annotation):
                value = settings[name]
                many = isinstance(value, list)
                inputs = [self.stage(spec) for spec in (value if many else [value])]
                for stage in inputs:
                    _check_fit(name, stage)
                settings[name] = inputs if many else inputs[0]
        return validated(model, settings, self.folder)

    def _free_name(self, kind: str) -> str:
        taken = {*self.tables, *self.names.values()}
        names = (f"{kind}-{n}" if n > 1 else kind for n in range(1, len(taken) + 2))
        return next(name for name in names if name not in taken)


def _check_fit(setting: str, stage: Stage) -> None:
    """Unchecked, a vector's first number would pass for a score."""
    encodes = type(stage).__module__.startswith(f"{ENCODERS}.")
    if encodes and setting in {"scorer", "scorers", "by"}:
        raise InputError(f"'{stage.kind}' is an encoder; name a scorer that draws on it")
    if setting == "encoder" and not (encodes or getattr(stage, "vectors", False)):
        raise InputError(
            f"'encoder': '{stage.kind}' gives scores, not vectors; "
            "name an encoder, or a classifier with `vectors = true`"
        )


def _check_search(policy: Policy, search: Mapping[str, list[Any]]) -> None:
    """Each value alone must suit the policy; a mistake should not wait for training to end."""
    for setting in ({name: value} for name, values in search.items() for value in values):
        if isinstance(policy, OwnPolicy):
            policy.with_options(setting)
        else:
            validated(type(policy), {"scorer": policy.scorer} | setting)


def _table(spec: Any) -> Table:
    return spec if isinstance(spec, dict) else {"kind": spec}


def _split(table: Table) -> tuple[Any, Table]:
    settings = dict(table)
    kind = settings.pop("kind", None)
    if not (isinstance(kind, str) or callable(kind)):
        raise InputError("'kind' is missing, or is not a name")
    return kind, settings


def _holds_stages(annotation: Any) -> bool:
    if arguments := get_args(annotation):
        return any(_holds_stages(argument) for argument in arguments)
    return isinstance(annotation, type) and issubclass(annotation, Stage)
