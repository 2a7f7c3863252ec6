"""The runs that a comparison tries: those of each runs file, under each setting of a grid."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from typing import Any

from erisk_runs.core.runs import Run, Runs, TrainingSettings
from erisk_runs.core.stage import Grid, Stage, combinations, in_order
from erisk_runs.evaluation.leaderboard import EVERYONE
from erisk_runs.runs_file.graph import Pool, RunsFile, build_graph
from erisk_runs.runs_file.reading import find_runs, folder_of, overridden, require_extras
from erisk_runs.support.errors import InputError, at, suggest
from erisk_runs.support.settings import free_name, read_toml, validated

MOST_VARIANTS = 1000

type Source = str | Path | Mapping[str, Any]


@dataclass
class Candidate:
    """A run, which may be the same in several variants of its file."""

    run: Run
    file: str
    training: TrainingSettings
    settings: dict[str, Any]  # of the grid, as far as they bear on this run
    family: str = ""  # its name without them


@dataclass
class Variants:
    candidates: list[Candidate] = field(default_factory=list)
    names: dict[Stage, str] = field(default_factory=dict)  # as their files call them
    failures: dict[str, str] = field(default_factory=dict)  # of variants that cannot be built

    def as_runs(self, chosen: Sequence[Candidate]) -> Runs:
        """One set of runs. Stages that had one name in different variants get a number."""
        runs, names = [candidate.run for candidate in chosen], dict[Stage, str]()
        for stage in filter(self.names.__contains__, in_order([run.scorer for run in runs])):
            names[stage] = free_name(self.names[stage], names.values())
        return Runs(runs, names, chosen[0].training)

    def close(self) -> None:
        for stage in self.names:
            stage.close()


def read_variants(sources: Sequence[Source], vary: Grid, fixed: Mapping[str, Any]) -> Variants:
    """A setting applies to the files that have its stage. Whatever is spelt alike is built once."""
    files = _files(sources)
    for key, values in {**vary, **{key: [value] for key, value in fixed.items()}}.items():
        stages = {"training", *(name for file, _ in files.values() for name in file.stage)}
        if (name := key.rpartition(".")[0]) not in stages:
            raise InputError(f"cannot set '{key}': no stage '{name}'; {suggest(name, stages)}")
        if isinstance(values, str) or not (isinstance(values, Sized) and len(values)):
            raise InputError(f"'{key}' needs a list of values to try")
    if (size := len(files) * prod(map(len, vary.values()))) > MOST_VARIANTS:
        raise InputError(f"these are {size:,} variants, and at most {MOST_VARIANTS:,} are compared")
    variants, found = Variants(), dict[Run, Candidate]()
    pool: Pool = []
    for label, (file, folder) in files.items():
        applies = {"training", *file.stage}
        own = {key: value for key, value in fixed.items() if key.rpartition(".")[0] in applies}
        grid = list(
            combinations({k: v for k, v in vary.items() if k.rpartition(".")[0] in applies})
        )
        failures = {}
        for settings in grid:
            with at(label):
                require_extras(variant := RunsFile(**overridden(dict(file), own | settings)))
            try:
                with at(label):
                    runs = build_graph(variant, folder, pool=pool)
            except InputError as error:
                failures[spelt(label, settings)] = error
                continue
            variants.names = runs.names | variants.names
            for run in runs.runs:
                known = found.setdefault(run, Candidate(run, label, runs.training, settings))
                known.settings = {
                    k: v for k, v in known.settings.items() if settings.get(k, v) == v
                }
        if len(failures) == len(grid):  # as a misspelt setting makes them
            raise next(iter(failures.values()))
        variants.failures |= {name: str(error) for name, error in failures.items()}
    for key, values in vary.items():
        if len(values) > 1 and not (
            variants.failures or any(key in c.settings for c in found.values())
        ):
            raise InputError(f"varying '{key}' changes no run; does any draw on that stage?")
    taken = [EVERYONE]
    for run, candidate in found.items():
        candidate.family = f"{candidate.file}:{run.name}" if len(files) > 1 else run.name
        run.name = free_name(spelt(candidate.family, candidate.settings), taken)
        taken.append(run.name)
    variants.candidates = list(found.values())
    return variants


def spelt(name: str, settings: Mapping[str, Any]) -> str:
    return " ".join([name, *(f"{key}={value}" for key, value in settings.items())])


def _files(sources: Sequence[Source]) -> dict[str, tuple[RunsFile, Path]]:
    """Each with its folder, under a short name of its own."""
    files: dict[str, tuple[RunsFile, Path]] = {}
    for source in sources:
        path = Path("runs") if isinstance(source, Mapping) else find_runs(source)
        with at("runs" if isinstance(source, Mapping) else source):
            file = validated(RunsFile, source if isinstance(source, Mapping) else read_toml(path))
            if file.models:
                raise InputError(
                    "it names trained models, whose settings may have been chosen on these users; "
                    "compare the file that they were trained from"
                )
        files[free_name(path.stem, files)] = file, folder_of(path)
    if not files:
        raise InputError("no runs were given to compare")
    return files
