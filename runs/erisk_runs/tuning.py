"""Choosing a policy's settings from held-out scores."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from pydantic import ValidationError

from erisk_runs.cohort import Cohort
from erisk_runs.errors import InputError
from erisk_runs.metrics import Goal, decision_metrics, merit
from erisk_runs.own import OwnPolicy
from erisk_runs.policies import Policy, SignalPolicy
from erisk_runs.progress import track
from erisk_runs.stage import Ints, Output, scores_of
from erisk_runs.thresholds import best_thresholds
from erisk_runs.training import Training

Grid = Mapping[str, Sequence[Any]]


class Tuned(NamedTuple):
    policy: Policy
    merit: float
    delays: Ints
    tried: int


def tune_policies(
    policies: Sequence[Policy], output: Output, cohort: Cohort, goals: Sequence[Goal], search: Grid
) -> dict[Goal, Tuned]:
    """For each goal, the best of the settings in `search` and of those the policies leave open."""
    variants = [variant for policy in policies for variant in _variants(policy, output, search)]
    if not variants:
        raise InputError(f"no setting in {dict(search)} suits the policy '{policies[0].kind}'")
    trials = [_trials(variant, output, cohort, goals) for variant in track(variants, "tuning")]
    return {
        goal: max(column, key=lambda t: t.merit)._replace(tried=sum(t.tried for t in column))
        for goal, column in zip(goals, zip(*trials, strict=True), strict=True)
    }


def _variants(policy: Policy, output: Output, search: Grid) -> Iterator[Policy]:
    if isinstance(policy, OwnPolicy):
        yield from (policy.with_options(values) for values in _combinations(search))
        return
    assert isinstance(policy, SignalPolicy)
    left_open = {
        name: values or _from_scores(name, output)
        for name, values in policy.grid.items()
        if getattr(policy, name) is None
    }
    for values in _combinations({**left_open, **search}):
        try:
            yield policy.with_settings(**values)
        except ValidationError:  # such as 5 of the last 3
            continue


def _combinations(grid: Grid) -> Iterator[dict[str, Any]]:
    return (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))


def _from_scores(setting: str, output: Output) -> list[float]:
    """Values for a setting that is on the scale of the scores."""
    scores = scores_of(output)
    spread = scores.std() * (np.array([0.25, 0.5, 1, 2, 4]))
    values = scores.mean() + spread / 2 if setting == "drift" else spread
    return sorted({float(f"{value:.4g}") for value in values})


def _trials(policy: Policy, output: Output, cohort: Cohort, goals: Sequence[Goal]) -> list[Tuned]:
    if isinstance(policy, SignalPolicy):
        signal = policy.trace(output, cohort)
        if policy.threshold is None:
            choices = best_thresholds(signal, cohort, goals)
            return [
                Tuned(policy.with_settings(threshold=c.threshold), c.merit, c.delays, c.tried)
                for c in choices
            ]
        alerts = signal >= policy.threshold
    elif isinstance(cohort, Training):
        alerts = cohort.play(policy)[:, 0]
    else:
        raise InputError("a policy of one's own is tuned on a corpus, not on a table of scores")
    delays = cohort.first_alerts(alerts)
    metrics = decision_metrics(delays, cohort.positive)
    return [Tuned(policy, float(merit(goal, metrics)), delays, 1) for goal in goals]
