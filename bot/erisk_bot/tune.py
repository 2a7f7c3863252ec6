"""`tune`: from a corpus or a table of scores to a runs file with the best policies."""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import closing
from itertools import count
from pathlib import Path
from typing import Any, get_args

import structlog
import tomli_w

from erisk_bot.corpus.scores import read_scores
from erisk_bot.defaults import MODELS, TUNED
from erisk_bot.entry import RunsSource
from erisk_bot.sources import CorpusSource, Place, corpus_of, path_of, truth_of
from erisk_runs import InputError, Writing
from erisk_runs.core.folds import Cohort
from erisk_runs.core.output import Output
from erisk_runs.core.runs import Goal, Runs
from erisk_runs.core.stage import Stage
from erisk_runs.fitting.train import honest_outputs
from erisk_runs.fitting.tune import GENERAL_KINDS, tune_runs
from erisk_runs.own.code import is_reference
from erisk_runs.runs_file import build_runs, read_runs
from erisk_runs.runs_file.kinds import POLICIES
from erisk_runs.runs_file.models import load_models
from erisk_runs.support.errors import suggest
from erisk_runs.support.files import written
from erisk_runs.support.heap import rare_collections

log = structlog.get_logger()


@rare_collections()
def tune(
    corpus: CorpusSource,
    runs: RunsSource = None,
    models: Place | None = None,
    out: Place = TUNED,
    *,
    overrides: Mapping[str, Any] = {},
    scorer: str | None = None,
    scores: Place | None = None,
    metrics: Sequence[str] = (),
    policies: Sequence[str] = (),
) -> list[dict[str, Any]]:
    """Search policy settings, write the best as a runs file, and sum each run up.

    A bare `scorer` or table of `scores` gets every kind of policy tried, and a run for each metric.
    """
    out, goals, kinds = Path(out), _goals(metrics), _kinds(policies)
    if out.suffix.lower() != ".toml":
        raise InputError(f"{out}: a runs file's name should end in .toml")
    if scorer and runs is not None:
        raise InputError("give --scorer or --runs, not both")
    if overrides and not isinstance(runs, Place):
        raise InputError("--set goes with --runs")
    out.parent.mkdir(parents=True, exist_ok=True)  # fail now, not after an hour
    if runs is None and (scorer or scores):
        runs, goals, kinds = _one_run(scorer), goals or get_args(Goal), kinds or GENERAL_KINDS
    elif runs is None:
        runs = load_models(Path(models or MODELS))
    elif not isinstance(runs, Runs):
        runs = read_runs(runs, overrides)
    with closing(runs):
        cohort, outputs = _scored(runs, corpus, path_of(scores))
        tuned, summaries = tune_runs(runs, outputs, cohort, goals, kinds)
    _write(tuned, out)
    return summaries


def _goals(metrics: Sequence[str]) -> Sequence[Any]:
    names = [metric.lower().replace("-", "_").replace("_weighted", "") for metric in metrics]
    for name in set(names) - set(get_args(Goal)):
        raise InputError(f"unknown metric '{name}'; {suggest(name, get_args(Goal))}")
    return names


def _kinds(policies: Sequence[str]) -> Sequence[str]:
    names = [policy.lower() for policy in policies]
    for name in set(names) - {"all", *POLICIES}:
        raise InputError(f"unknown policy '{name}'; {suggest(name, ['all', *POLICIES])}")
    return GENERAL_KINDS if "all" in names else names


def _one_run(scorer: str | None) -> Runs:
    """It is named after the scorer's file."""
    if scorer and not is_reference(scorer):
        raise InputError(f"--scorer takes FILE.py:NAME or MODULE:NAME, not '{scorer}'")
    name = Path(scorer.rpartition(":")[0]).stem if scorer else "scores"
    stages = {name: {"kind": scorer or _unnamed}}
    return build_runs({"stage": stages, "run": [{"name": name, "scorer": name}]})


def _write(tuned: Runs, out: Path) -> None:
    document = tuned.describe(out.resolve().parent, whole=False)
    for table in document.get("stage", {}).values():
        if table["kind"].endswith(f":{_unnamed.__name__}"):
            table["kind"] = "my_model.py:score"
            log.warning("the file names my_model.py:score; put the scorer of the table there")
    content = tomli_w.dumps(document).encode()
    if out.is_file() and out.read_bytes() != content:  # it may be edited, or a campaign's
        names = (out.with_suffix(f".{number}{out.suffix}") for number in count(1))
        kept = shutil.copy(out, next(name for name in names if not name.exists()))
        log.info(f"the earlier {out} is kept as {kept}")
    with written(out) as partial:
        partial.write_bytes(content)
    advice = "train it, then replay the models" if tuned.untrained else "replay it with --runs"
    log.info(f"{out} written; {advice}")


def _scored(
    runs: Runs, corpus: CorpusSource, table: Path | None
) -> tuple[Cohort, dict[Stage, Output]]:
    """Scorers that are not fitted yet are fitted fold by fold, so every user is held out."""
    scorers = [run.scorer for run in runs.runs]
    if table:
        cohort, scores = read_scores(table, truth_of(corpus))
        log.warning("a table cannot show whether its scorer was trained on these users")
        return cohort, dict.fromkeys(scorers, Output(scores))
    training = honest_outputs(runs, corpus_of(corpus).labelled())
    return training, training.outputs


def _unnamed(writings: Sequence[Writing]) -> list[float]:
    """Holds the place of whatever made a table of scores."""
    raise NotImplementedError
