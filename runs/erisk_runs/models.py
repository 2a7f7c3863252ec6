"""The models folder. Each training adds a version, and a version never changes afterwards.

models/current             the name of the newest version
models/VERSION/runs.toml   the runs, with every tuned setting filled in
models/VERSION/record.json format, libraries, findings, and each stage's folder
models/VERSION/NN-KIND/    what a stage learned
"""

import json
import platform
import re
import secrets
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import requires, version
from pathlib import Path
from typing import Any

import tomli_w

from erisk_runs.errors import InputError
from erisk_runs.runs import Runs
from erisk_runs.runs_file import read_runs
from erisk_runs.support.files import written
from erisk_runs.train import Findings

FORMAT = 1


def check_storable(runs: Runs) -> None:
    for stage in runs.stages.values():
        stage.check_storable()


def save_models(runs: Runs, findings: Findings, models: Path) -> Path:
    """Add a version. The folder points to it only once it is whole."""
    check_storable(runs)
    folder = models / f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    models.mkdir(parents=True, exist_ok=True)
    with written(folder) as new:  # private, as stages may keep training texts
        new.mkdir()
        stages = {}
        for number, (stage, name) in enumerate(runs.names.items()):
            stages[name] = f"{number:02}-" + re.sub(r"\W+", "-", Path(name).name)
            (new / stages[name]).mkdir()
            stage.save(new / stages[name])
        record = {"format": FORMAT, "seed": runs.training.seed, "libraries": library_versions()}
        record |= {"stages": stages, "threads": runs.trained_on_threads, **asdict(findings)}
        (new / "runs.toml").write_bytes(tomli_w.dumps(runs.describe(folder)).encode())
        (new / "record.json").write_bytes(json.dumps(record, indent=1, default=float).encode())
    with written(models / "current", private=False) as new:
        new.write_bytes(folder.name.encode())
    return folder


def current_version(models: Path) -> Path:
    """The newest version in a models folder; a version's own folder stands for itself."""
    if (models / "record.json").is_file():
        return models
    if not (models / "current").is_file():
        raise InputError(
            f"no models in {models}: run `erisk-bot train CORPUS`, or name a runs file with --runs"
        )
    return models / (models / "current").read_text(encoding="utf-8").strip()


def read_record(folder: Path) -> dict[str, Any]:
    try:
        record: dict[str, Any] = json.loads((folder / "record.json").read_bytes())
        newer = record["format"] > FORMAT
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder}: these models are missing or damaged: {error}") from None
    if newer:
        raise InputError(f"{folder}: a newer erisk-bot made these models; upgrade to read them")
    return record


def load_models(models: Path) -> Runs:
    folder = current_version(models)
    record = read_record(folder)
    runs = read_runs(folder / "runs.toml")
    for stage, name in runs.names.items():
        try:
            stage.load(folder / record["stages"][name])
        except InputError:
            raise
        except Exception as error:  # each library has its own way to refuse a damaged file
            raise InputError(f"{folder}: cannot load stage '{name}': {error!r}") from error
    runs.fitted, runs.models = set(runs.names), folder
    runs.trained_on_threads = record.get("threads", False)
    return runs


def library_versions() -> dict[str, str]:
    needed = [line for line in requires("erisk-bot") or [] if ";" not in line]
    names = ["erisk-bot", *(re.split(r"[^\w.-]", line)[0] for line in needed)]
    return {"python": platform.python_version(), **{name: version(name) for name in names}}
