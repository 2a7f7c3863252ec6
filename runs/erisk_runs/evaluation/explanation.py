"""Why a run alerted on a user, or did not."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from erisk_runs.core.engine import Answers, Engine, Outcome
from erisk_runs.core.runs import Run, Runs
from erisk_runs.core.stage import Reason, Stage, in_order
from erisk_runs.core.writing import Writing

MOST_WORDS = 60


@dataclass(frozen=True)
class Moment:
    """A run's view of one writing."""

    writing: Writing
    score: float  # the scorer's
    signal: float  # what the policy holds against its threshold


@dataclass(frozen=True)
class Explanation:
    run: Run
    threshold: float | None  # a team's policy that decides by itself has none
    alert_round: int | None
    moments: list[Moment]
    weightiest: list[tuple[Moment, list[Reason]]]


def explain(
    runs: Runs,
    history: Sequence[Writing],
    answers: Sequence[Answers],
    top: int,
    only: str | None,
) -> list[Explanation]:
    """`answers` are the campaign's in the round of each writing; the scores are computed again."""
    chosen = {n: run for n, run in enumerate(runs.runs) if only in {None, run.name}}
    runs = replace(runs, runs=list(chosen.values()))
    engine, outcomes = Engine(runs), []
    for writing in history:
        outcomes.append(engine.play([writing], carry_on=True))
        engine.adopt(outcomes[-1])
    place = answers[0].nicks.index(history[0].nick)
    explanations = []
    for number, run in chosen.items():
        moments = _moments(run, outcomes, [given.scores[number] for given in answers], place)
        alerts = (
            w.number for w, a in zip(history, answers, strict=True) if a.decisions[number, place]
        )
        alert = next(alerts, None)
        before = [m for m in moments if alert is None or m.writing.number <= alert]
        weightiest = [
            (moment, _reasons(runs, run, outcomes[history.index(moment.writing)]))
            for moment in _weightiest(run.scorer, before, top)
        ]
        explanations.append(Explanation(run, run.policy.threshold, alert, moments, weightiest))
    return explanations


def _moments(
    run: Run, outcomes: Sequence[Outcome], ranks: Sequence[np.ndarray], place: int
) -> list[Moment]:
    moments = []
    for outcome, everyone in zip(outcomes, ranks, strict=True):
        rows, batch, output = outcome.taken[run.policy]
        if len(rows):
            signal = everyone[place]
            if len(output.signals):  # which may rest on the other users, who were not played
                signal = run.policy.step(replace(batch, absent=np.delete(everyone, place))).signals[
                    0
                ]
            moments.append(
                Moment(outcome.writings[0], float(batch.inputs[0].scores[0]), float(signal))
            )
    return moments


def _weightiest(scorer: Stage, moments: list[Moment], top: int) -> list[Moment]:
    """The highest scores or, for a scorer that remembers, the greatest rises."""
    weights = np.array([moment.score for moment in moments])
    if _remembers(scorer) and len(weights):
        weights = np.diff(weights, prepend=weights.min())
    return [moments[i] for i in np.argsort(-weights, kind="stable")[:top].tolist()]


def _reasons(runs: Runs, run: Run, outcome: Outcome) -> list[Reason]:
    stages = in_order([run.scorer])
    reasons = [reason for stage in stages for reason in stage.explain(outcome.taken[stage].batch)]
    return reasons or _missed_words(replace(runs, runs=[run]), outcome.writings[0])


def _missed_words(runs: Runs, writing: Writing) -> list[Reason]:
    """For a scorer that cannot say: how far the writing's score alone falls without each word."""
    words = list(dict.fromkeys(re.findall(r"\w+", writing.content)))[:MOST_WORDS]
    variants = [replace(writing, nick="")]
    for number, word in enumerate(words):
        title, text = (re.sub(rf"\b{word}\b", "", part) for part in (writing.title, writing.text))
        variants.append(replace(writing, nick=f"{number:03}", title=title, text=text))
    rows, _, output = Engine(runs).play(variants, carry_on=True).taken[runs.runs[0].scorer]
    if len(rows) < len(variants):
        return []
    whole, *without = output.scores.tolist()
    drops = [Reason("word", word, whole - rest) for word, rest in zip(words, without, strict=True)]
    return sorted((drop for drop in drops if drop.weight > 0), key=lambda d: -d.weight)[:8]


def _remembers(scorer: Stage) -> bool:
    return any(stage.remembers for stage in in_order([scorer]))
