"""Fitting a set of runs, and tuning what their file leaves open."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import structlog

from erisk_runs.cohort import Cohort
from erisk_runs.metrics import decision_metrics, plain
from erisk_runs.policies import Policy
from erisk_runs.runs import Run, Runs
from erisk_runs.stage import Ints
from erisk_runs.training import Training
from erisk_runs.tuning import tune_policies
from erisk_runs.writing import User

log = structlog.get_logger()


@dataclass(frozen=True)
class Findings:
    """What training chose and measured: titled tables, with the runs' validation scores last."""

    tables: dict[str, list[dict[str, Any]]]
    trained_on: list[str]  # a digest of each user's history


def train(runs: Runs, users: Sequence[User]) -> Findings:
    """Fit the runs in place."""
    training = Training(users, runs.training.folds, runs.training.seed)
    fitted = [stage for stage in runs.stages.values() if not isinstance(stage, Policy)]
    for number, stage in enumerate(fitted, 1):
        log.info("fitting", stage=runs.names[stage], step=f"{number}/{len(fitted)}")
        training.output(stage)
    runs.fitted, runs.models = set(fitted), None
    runs.trained_on_threads = any(writing.thread for writing in training.writings)
    validation = []
    for run in runs.runs:
        output = training.output(run.scorer)
        tuned = tune_policies([run.policy], output, training, [run.metric], run.search)[run.metric]
        run.policy = tuned.policy
        validation.append(summary(run, tuned.delays, training))
    tables = {
        f"{runs.names.get(finding.stage, finding.stage.kind)}: {finding.title}": [
            dict(row) for row in finding.rows
        ]
        for finding in training.findings
    }
    tables["runs, on held-out users"] = validation
    return Findings(tables, [user.digest() for user in training.users])


def summary(run: Run, delays: Ints, cohort: Cohort) -> dict[str, Any]:
    """A run's policy settings beside the metrics that they reach."""
    settings = run.policy.settings(lambda path: path.name)
    kind = settings.pop("kind")
    shown = " ".join(
        f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in settings.items()
        if name != "scorer" and value != _default(run.policy, name)
    )
    metrics = plain(decision_metrics(delays, cohort.positive))
    return {"run": run.name, "policy": f"{kind} {shown}".strip(), **metrics}


def _default(policy: Policy, name: str) -> Any:
    field = type(policy).model_fields.get(name)
    return field and field.default
