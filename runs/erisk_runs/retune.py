"""Searching anew for the policies of runs whose scorers stay as they are."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import structlog

from erisk_runs.cohort import Cohort
from erisk_runs.metrics import Goal
from erisk_runs.policies import POLICIES, Policy, SignalPolicy
from erisk_runs.runs import Run, Runs
from erisk_runs.stage import Ints, Output, Stage
from erisk_runs.train import summary
from erisk_runs.tuning import tune_policies

WAITS = (1, 3, 10)
GENERAL_KINDS = [kind for kind in POLICIES if kind != "vote"]

log = structlog.get_logger()


def retune(
    runs: Runs,
    output: Callable[[Stage], Output],
    cohort: Cohort,
    goals: Sequence[Goal] = (),
    kinds: Sequence[str] = (),
) -> tuple[Runs, list[dict[str, Any]]]:
    """The tuned runs and a summary of each. Several `goals` make several runs of each run.

    Without `goals` a run keeps its own, and without `kinds` it keeps its kind of policy.
    """
    tuned_runs, summaries, delays = [], [], {}
    for run in runs.runs:
        policies: list[Policy] = [POLICIES[kind](scorer=run.scorer) for kind in kinds] or [
            _reopened(run)
        ]
        ours = isinstance(policies[0], SignalPolicy)
        search = run.search if run.search and not kinds else {"wait": WAITS} if ours else {}
        wanted = list(dict.fromkeys(goals)) or [run.metric]
        for goal, best in tune_policies(
            policies, output(run.scorer), cohort, wanted, search
        ).items():
            name = run.name if len(wanted) == 1 else f"{run.name}-{goal}"
            tuned_runs.append(Run(name, best.policy, goal))
            summaries.append(summary(tuned_runs[-1], best.delays, cohort) | {"tried": best.tried})
            delays[name] = best.delays
    _warn_of_waste(delays)
    return replace(runs, runs=tuned_runs), summaries


def _warn_of_waste(delays: dict[str, Ints]) -> None:
    """A team has only five runs."""
    firsts: dict[bytes, str] = {}
    for name, own in delays.items():
        if own.all() or not own.any():
            whom = "every user" if own.any() else "nobody"
            log.warning(f"{name} alerts on {whom}: its scorer may tell too little")
        elif (first := firsts.setdefault(own.tobytes(), name)) != name:
            log.warning(f"{name} raises the same alerts as {first} on these users")


def _reopened(run: Run) -> Policy:
    """A run's `search` table limits the search to those settings and the threshold."""
    if not isinstance(run.policy, SignalPolicy):
        return run.policy
    names = ["threshold", *(() if run.search else run.policy.grid)]
    return run.policy.with_settings(**dict.fromkeys(names))
