"""Reading a runs file, a preset, or the same as a dict."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from erisk_runs.core.runs import Runs
from erisk_runs.presets import PRESETS
from erisk_runs.runs_file.graph import RunsFile, build_graph
from erisk_runs.runs_file.kinds import STAGES
from erisk_runs.runs_file.models import load_models
from erisk_runs.support.errors import InputError, at, suggest
from erisk_runs.support.libraries import require
from erisk_runs.support.settings import read_toml, validated

NAMING_A_KIND = {"kind", "scorer", "scorers", "encoder", "features", "of", "by"}


def read_runs(
    source: str | Path | Mapping[str, Any],
    overrides: Mapping[str, Any] = {},
    version: str | None = None,
) -> Runs:
    """The runs of a preset's name, a file's path or a dict.

    `overrides` maps `STAGE.SETTING` or `training.SETTING` to values. If the file names a models
    folder that holds `version`, that is loaded instead of the newest.
    """
    if isinstance(source, Mapping):
        return build_runs(overridden(source, overrides))
    path = find_runs(source)
    with at(source):
        document = overridden(read_toml(path), overrides)
        if (models := document["models"]) and version and (path.parent / models / version).is_dir():
            document["models"] = f"{models}/{version}"
        return build_runs(document, folder_of(path))


def build_runs(document: Mapping[str, Any], folder: Path | str = Path()) -> Runs:
    """The runs of a dict shaped like a runs file, with paths relative to `folder`.

    A scorer or policy may be the function, class, bound method or fitted instance itself.
    """
    file, folder = validated(RunsFile, document), Path(folder)
    require_extras(file)
    runs = (
        _over(load_models(folder / file.models), file, folder)
        if file.models
        else build_graph(file, folder)
    )
    runs.edited += runs.edited_since(file.tuned_on.code)
    runs.trained_on_threads |= file.tuned_on.threads
    return runs


def _over(stored: Runs, file: RunsFile, folder: Path) -> Runs:
    voting = {run.scorer for run in stored.runs if run.voters}  # on the stored runs' alerts
    runs = build_graph(file, folder, {s: n for s, n in stored.names.items() if s not in voting})
    edited = [name for name in stored.edited if name in runs.names.values()]
    return replace(stored, runs=runs.runs, names=runs.names, training=runs.training, edited=edited)


def find_runs(source: str | Path) -> Path:
    """The file of a preset's name or of a path."""
    if not isinstance(source, str | Path):
        raise InputError(
            f"runs are a preset's name, a path or a dict, not a {type(source).__name__}"
        )
    path = PRESETS.get(str(source), Path(source))
    if not path.is_file():
        raise InputError(f"{source} is neither a runs file nor a preset ({', '.join(PRESETS)})")
    return path


def folder_of(file: Path) -> Path:
    """What its paths are relative to. A preset has only those that the user sets."""
    return Path() if file in PRESETS.values() else file.parent


def overridden(document: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """A copy with the settings changed."""
    file = validated(RunsFile, document)
    tables = file.stage | {"training": file.training}
    for key, value in overrides.items():
        name, _, setting = key.rpartition(".")
        if name not in tables:
            raise InputError(f"cannot set '{key}': no stage '{name}'; {suggest(name, tables)}")
        tables[name][setting] = value
    return dict(file)


def require_extras(file: RunsFile) -> None:
    """Before anything is built, so that one message names every extra that is missing."""

    def kinds(value: Any, key: str) -> Iterator[str]:
        if isinstance(value, dict):
            for name, item in value.items():
                yield from kinds(item, name) if name != "classifier" else ()
        elif isinstance(value, list):
            for item in value:
                yield from kinds(item, key)
        elif isinstance(value, str) and value in STAGES and key in NAMING_A_KIND:
            yield from [value] if key == "kind" or value not in file.stage else ()

    specs = [*file.stage.values(), *(run.get("scorer") for run in file.run)]
    require(module for kind in kinds(specs, "scorer") for module in STAGES[kind].needs)
