"""Training runs, and tuning their policies into a new runs file."""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, Unpack, get_args

import structlog
import tomli_w

from erisk_bot import logs
from erisk_bot.api.sources import (
    CorpusSource,
    Place,
    Reading,
    TruthSource,
    corpus_of,
    path_of,
    truth_of,
)
from erisk_bot.campaign.entry import RunsSource, runs_of
from erisk_bot.conventions import MODELS, TUNED
from erisk_bot.corpus.scores import read_scores
from erisk_runs import InputError
from erisk_runs.core.folds import Cohort, Training
from erisk_runs.core.output import Output
from erisk_runs.core.runs import Goal, Runs, TrainingSettings
from erisk_runs.fitting import train as fitting
from erisk_runs.fitting.tune import GENERAL_KINDS, tune_runs
from erisk_runs.own.code import is_reference
from erisk_runs.runs_file import build_runs
from erisk_runs.runs_file.graph import TunedOn
from erisk_runs.runs_file.kinds import POLICIES
from erisk_runs.runs_file.models import Findings, check_storable, save_models
from erisk_runs.support.errors import at, some, suggest
from erisk_runs.support.files import written
from erisk_runs.support.settings import validated

UNNAMED = "my_model.py:score"  # in a tuned file, for a scorer that no file holds

log = structlog.get_logger()


@logs.configured
def train(
    corpus: CorpusSource,
    runs: RunsSource = "default",
    models: Place | None = MODELS,
    overrides: Mapping[str, Any] = {},
    *,
    seed: int | None = None,
    **reading: Unpack[Reading],
) -> Findings:
    """Fit and tune the runs in place, and add them to the folder `models` unless it is None.

    `overrides` maps `STAGE.SETTING` to a value, and `seed` sets the folds and the models.
    """
    with closing(runs := _seeded(runs_of(runs or "default", None, overrides), seed)):
        users = corpus_of(corpus, **reading).labelled()
        if models is not None:
            check_storable(runs)  # fail now, not after an hour
            Path(models).mkdir(parents=True, exist_ok=True)
        findings = fitting.train(runs, users, to_store=models is not None)
        if models is not None:
            log.info("models saved", folder=str(save_models(runs, findings, Path(models))))
    return findings


@logs.configured
def tune(
    corpus: TruthSource,
    runs: RunsSource = None,
    models: Place | None = None,
    out: Place = TUNED,
    *,
    overrides: Mapping[str, Any] = {},
    scorer: Any = None,
    scores: Place | None = None,
    metrics: Sequence[str] = (),
    policies: Sequence[str] = (),
    seed: int | None = None,
    accept_changes: bool = False,
    **reading: Unpack[Reading],
) -> list[dict[str, Any]]:
    """Search policy settings on held-out scores, write the best to `out`, and sum each run up.

    A bare `scorer` or a table of `scores` gets every kind of policy tried, and a run for each
    metric, unless `policies` and `metrics` name some.
    """
    out, goals, kinds = runs_file_path(out), [*map(goal_named, _several(metrics))], _kinds(policies)
    if scorer is not None and runs is not None:
        raise InputError("give --scorer or --runs, not both")
    if runs is None and (scorer is not None or scores):
        runs, goals, kinds = _one_run(scorer), goals or [*get_args(Goal)], kinds or GENERAL_KINDS
    with closing(runs := _seeded(runs_of(runs, path_of(models), overrides), seed)):
        runs.edited = [key for key in runs.edited if runs.stages[key] in runs.fitted]
        if not accept_changes:
            runs.require_unedited()
        if votes := [run.name for run in runs.runs if run.voters]:
            log.warning(f"{some(votes)} is left out: a vote is tuned by `train`, after its voters")
        runs = replace(runs, runs=[run for run in runs.runs if not run.voters])
        cohort, outputs = _scored(runs, corpus, path_of(scores), reading)
        tuned, summaries = tune_runs(runs, outputs, cohort, goals, kinds)
    code = {k: digest for k, digest in tuned.code.items() if tuned.stages[k] not in tuned.fitted}
    threads = isinstance(cohort, Training) and any(w.thread for w in cohort.writings)
    write_runs(tuned, out, TunedOn(threads=threads, code=code))
    return summaries


def runs_file_path(out: Place) -> Path:
    if (out := Path(out)).suffix.lower() != ".toml":
        raise InputError(f"{out}: a runs file's name should end in .toml")
    out.parent.mkdir(parents=True, exist_ok=True)  # fail now, not after an hour
    return out


def goal_named(metric: str) -> Any:
    name = metric.lower().replace("-", "_").replace("_weighted", "")
    if name not in get_args(Goal):
        raise InputError(f"unknown metric '{name}'; {suggest(name, get_args(Goal))}")
    return name


def write_runs(runs: Runs, out: Path, tuned_on: TunedOn | None = None) -> None:
    document = runs.describe(out.resolve().parent, whole=False)
    for name, table in document.get("stage", {}).items():
        try:
            runs.stages[name].check_storable()
        except InputError:
            table["kind"], tuned_on = UNNAMED, None
            log.warning(f"the file names {UNNAMED} for '{name}'; put that scorer there")
    if facts := tuned_on and tuned_on.model_dump(exclude_defaults=True):
        document["tuned_on"] = facts
    content = tomli_w.dumps(document).encode()
    if out.is_file() and out.read_bytes() != content:  # it may be edited, or a campaign's
        names = (out.with_suffix(f".{number}{out.suffix}") for number in count(1))
        kept = shutil.copy(out, next(name for name in names if not name.exists()))
        log.info(f"the earlier {out} is kept as {kept}")
    with written(out) as partial:
        partial.write_bytes(content)
    advice = "train it, then replay the models" if runs.untrained else "replay it with --runs"
    log.info(f"{out} written; {advice}")


def _seeded(runs: Runs, seed: int | None) -> Runs:
    if seed is not None:
        with at("training"):
            runs.training = validated(TrainingSettings, dict(runs.training) | {"seed": seed})
    return runs


def _several(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _kinds(policies: Sequence[str]) -> Sequence[str]:
    names = [policy.lower() for policy in _several(policies)]
    for name in set(names) - {"all", *POLICIES}:
        raise InputError(f"unknown policy '{name}'; {suggest(name, ['all', *POLICIES])}")
    return GENERAL_KINDS if "all" in names else names


def _one_run(scorer: Any) -> Runs:
    """It is named after the scorer's file, or its function or class."""
    if scorer is None:
        name, scorer = "scores", lambda writings: ()  # holds the place of whatever made the table
    elif not is_reference(scorer):
        raise InputError(f"--scorer takes FILE.py:NAME or MODULE:NAME, not '{scorer}'")
    elif isinstance(scorer, str):
        name = Path(scorer.rpartition(":")[0]).stem
    else:
        name = getattr(scorer, "__name__", type(scorer).__name__).strip("<>")
    return build_runs({"stage": {name: {"kind": scorer}}, "run": [{"name": name, "scorer": name}]})


def _scored(
    runs: Runs, corpus: Any, table: Path | None, reading: Reading
) -> tuple[Cohort, Mapping[Any, Output]]:
    if not table:
        training = fitting.honest_outputs(runs, corpus_of(corpus, **reading).labelled())
        return training, training.outputs
    if reading.get("truth") or reading.get("same_users"):
        labels: Mapping[str, int] = corpus_of(corpus, **reading).truth
    else:
        alone = corpus[0] if isinstance(corpus, list) and len(corpus) == 1 else corpus
        labels = truth_of(alone, reading.get("columns"), reading.get("positive", ()))
    cohort, scores = read_scores(table, labels)
    log.warning("a table cannot show whether its scorer was trained on these users")
    return cohort, {run.scorer: Output(scores) for run in runs.runs}
