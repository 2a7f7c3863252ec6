"""Choosing policies' settings from held-out scores."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import structlog

from erisk_runs.core.folds import Cohort
from erisk_runs.core.output import Output
from erisk_runs.core.runs import Goal, Run, Runs
from erisk_runs.core.stage import Grid, Policy
from erisk_runs.evaluation.metrics import decision_metrics, merit, plain
from erisk_runs.evaluation.thresholds import best_thresholds
from erisk_runs.runs_file.graph import build_policy
from erisk_runs.runs_file.kinds import POLICIES
from erisk_runs.support.arrays import Ints
from erisk_runs.support.errors import InputError
from erisk_runs.support.progress import track

GENERAL_KINDS = [kind for kind in POLICIES if kind != "vote"]

log = structlog.get_logger()


class Tuned(NamedTuple):
    policy: Policy
    merit: float
    delays: Ints
    tried: int


def tune_policies(
    policies: Sequence[Policy], output: Output, cohort: Cohort, goals: Sequence[Goal], search: Grid
) -> dict[Goal, Tuned]:
    """For each goal, the best of the settings in `search` and of those the policies leave open."""
    variants = [v for policy in policies for v in policy.variants(output.scores, search)]
    if not variants:
        raise InputError(f"no setting in {dict(search)} suits the policy '{policies[0].kind}'")
    trials = [_trials(variant, output, cohort, goals) for variant in track(variants, "tuning")]
    return {
        goal: max(column, key=lambda t: t.merit)._replace(tried=sum(t.tried for t in column))
        for goal, column in zip(goals, zip(*trials, strict=True), strict=True)
    }


def tune_runs(
    runs: Runs,
    outputs: Mapping[Any, Output],
    cohort: Cohort,
    goals: Sequence[Goal] = (),
    kinds: Sequence[str] = (),
) -> tuple[Runs, list[dict[str, Any]]]:
    """New policies for the scorers' `outputs`, and a summary of each run.

    Several `goals` make several runs of each run. Without any a run keeps its own, and without
    `kinds` it keeps its kind of policy.
    """
    tuned_runs, summaries, delays = [], [], {}
    for run in runs.runs:
        opened = [build_policy(kind, run.scorer).reopened({}) for kind in kinds]
        policies, searches = zip(*opened or [run.policy.reopened(run.search)], strict=True)
        wanted = list(dict.fromkeys(goals)) or [run.metric]
        found = tune_policies(policies, outputs[run.scorer], cohort, wanted, searches[0])
        for goal, best in found.items():
            name = run.name if len(wanted) == 1 else f"{run.name}-{goal}"
            tuned_runs.append(Run(name, best.policy, goal))
            summaries.append(summary(tuned_runs[-1], best.delays, cohort) | {"tried": best.tried})
            delays[name] = best.delays
    warn_of_waste(delays)
    return replace(runs, runs=tuned_runs), summaries


def summary(run: Run, delays: Ints, cohort: Cohort) -> dict[str, Any]:
    """A run's policy settings beside the metrics that they reach."""
    settings = run.policy.settings(lambda path: path.name)
    kind, fields = settings.pop("kind"), type(run.policy).model_fields
    shown = " ".join(
        f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in settings.items()
        if name != "scorer" and (name not in fields or value != fields[name].default)
    )
    metrics = plain(decision_metrics(delays, cohort.positive))
    return {"run": run.name, "policy": f"{kind} {shown}".strip(), **metrics}


def warn_of_waste(delays: Mapping[str, Ints]) -> None:
    """A team has only five runs."""
    firsts: dict[bytes, str] = {}
    for name, own in delays.items():
        if own.all() or not own.any():
            whom = "every user" if own.any() else "nobody"
            log.warning(f"{name} alerts on {whom}: its scorer may tell too little")
        elif (first := firsts.setdefault(own.tobytes(), name)) != name:
            log.warning(f"{name} raises the same alerts as {first} on these users")


def _trials(policy: Policy, output: Output, cohort: Cohort, goals: Sequence[Goal]) -> list[Tuned]:
    signal = policy.trace(output, cohort)
    if "threshold" in policy.open_settings:
        return [
            Tuned(policy.with_settings(threshold=c.threshold), c.merit, c.delays, c.tried)
            for c in best_thresholds(signal, cohort, goals)
        ]
    delays = cohort.delays(signal, np.array([policy.threshold or 0.0]))[0]
    metrics = decision_metrics(delays, cohort.positive)
    return [Tuned(policy, float(merit(goal, metrics)), delays, 1) for goal in goals]
