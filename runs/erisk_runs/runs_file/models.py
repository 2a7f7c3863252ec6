"""The models folder. Each training adds a version, and a version never changes afterwards.

models/current             the name of the newest version
models/VERSION/runs.toml   the runs, with every tuned setting filled in
models/VERSION/record.json format, libraries, findings, and each stage's folder and code
models/VERSION/NN-NAME/    what a stage learned
models/VERSION/held-out/   the training users' scores and the marks of their writings, for `tune`
"""

import json
import re
import secrets
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import tomli_w
from safetensors.numpy import load_file, save_file

from erisk_runs.core.output import Output
from erisk_runs.core.runs import HeldOut, Runs
from erisk_runs.runs_file.graph import RunsFile, build_graph
from erisk_runs.support.errors import InputError, at
from erisk_runs.support.files import written
from erisk_runs.support.libraries import library_versions, naming_extras
from erisk_runs.support.settings import read_toml, validated

FORMAT = 1
HELD_OUT, MARKS = "held-out", "marks.safetensors"


@dataclass(frozen=True)
class Findings:
    """What training chose and measured: titled tables, with the runs' validation scores last."""

    tables: dict[str, list[dict[str, Any]]]
    trained_on: list[str]  # a digest of each user's history


def check_storable(runs: Runs) -> None:
    for stage in runs.stages.values():
        stage.check_storable()


def save_models(runs: Runs, findings: Findings, models: Path) -> Path:
    """Add a version. The folder points to it only once it is whole."""
    check_storable(runs)
    folder = models / f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    learners = {key: s for key, s in runs.spelt.items() if s in runs.names or s.needs_training}
    stages = {
        key: f"{n:02}-" + re.sub(r"\W+", "-", Path(key).name) for n, key in enumerate(learners)
    }
    record = {"format": FORMAT, "seed": runs.training.seed, "libraries": library_versions()}
    record |= {"stages": stages, "threads": runs.trained_on_threads, **asdict(findings)}
    record["code"] = runs.code
    models.mkdir(parents=True, exist_ok=True)
    with written(folder) as new:  # private, as stages may keep training texts
        (new / HELD_OUT).mkdir(parents=True)
        for key, stage in learners.items():
            (new / stages[key]).mkdir()
            stage.save(new / stages[key])
        if runs.held_out:
            record |= {"histories": runs.held_out.histories, "lengths": runs.held_out.lengths}
            save_file({"marks": runs.held_out.marks}, new / HELD_OUT / MARKS)
            for key, output in runs.held_out.outputs.items():
                (new / HELD_OUT / f"{stages[key]}.safetensors").write_bytes(output.pack())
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
    """The runs say which stages' code was `edited` since; the caller decides whether to go on."""
    folder = current_version(models)
    record = read_record(folder)
    with at(folder / "runs.toml"):
        runs = build_graph(validated(RunsFile, read_toml(folder / "runs.toml")), folder)
    runs.fitted, runs.models = set(runs.stages.values()), folder
    runs.trained_on_threads = record.get("threads", False)
    runs.edited = runs.edited_since(record.get("code", {}))
    for key in filter(record["stages"].__contains__, runs.stages):
        try:
            with naming_extras():
                runs.stages[key].load(folder / record["stages"][key])
        except InputError:
            raise
        except Exception as error:  # each library has its own way to refuse a damaged file
            since = ", whose code has changed; train again" if key in runs.edited else ""
            raise InputError(f"{folder}: cannot load stage '{key}'{since}: {error!r}") from error
    return runs


def read_held_out(folder: Path) -> HeldOut | None:
    """None for models that were stored without."""
    record = read_record(folder)
    files = {
        key: folder / HELD_OUT / f"{name}.safetensors" for key, name in record["stages"].items()
    }
    outputs = {
        key: Output.unpack(file.read_bytes()) for key, file in files.items() if file.exists()
    }
    if not outputs:
        return None
    marks = load_file(folder / HELD_OUT / MARKS)["marks"]
    return HeldOut(record["histories"], record["lengths"], marks, outputs)
