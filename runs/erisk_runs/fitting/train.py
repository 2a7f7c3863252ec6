"""Fitting a set of runs, and scoring users with models that have not seen their labels."""

from collections.abc import Sequence
from contextlib import closing

import numpy as np
import structlog

from erisk_runs.core.folds import NO_ALERT, Training
from erisk_runs.core.output import Output
from erisk_runs.core.runs import HeldOut, Run, Runs
from erisk_runs.core.stage import Policy, in_order
from erisk_runs.core.stepping import fit, played
from erisk_runs.core.writing import User
from erisk_runs.fitting.tune import summary, tune_policies, warn_of_waste
from erisk_runs.runs_file.models import Findings, load_models, read_held_out, read_record
from erisk_runs.support.arrays import Ints
from erisk_runs.support.errors import InputError
from erisk_runs.support.heap import frozen_heap

SAMPLED = 20  # marks of a user, to tell whether training has seen any

log = structlog.get_logger()


@frozen_heap()
def train(runs: Runs, users: Sequence[User], *, to_store: bool = False) -> Findings:
    """Fit the runs in place. If they are `to_store`, a stage that cannot be is refused early."""
    training = Training(users, runs.training.folds, runs.training.seed, to_store=to_store)
    for number, (stage, name) in enumerate(runs.names.items(), 1):
        if not any(isinstance(source, Policy) for source in in_order([stage])):
            log.info("fitting", stage=name, step=f"{number}/{len(runs.names)}")
            fit(stage, training)
    delays = {run.name: fit_run(run, training) for run in runs.runs}
    validation = [summary(run, delays[run.name], training) for run in runs.runs]
    warn_of_waste(delays)
    runs.fitted, runs.models, runs.edited = set(runs.stages.values()), None, []
    runs.trained_on_threads = any(writing.thread for writing in training.writings)
    outputs = {name: training.outputs[stage] for stage, name in runs.names.items()}
    runs.held_out = HeldOut(
        [user.digest(None) for user in training.users],
        training.lengths.tolist(),
        np.array([mark for user in training.users for mark in user.marks()], np.int64),
        {name: Output(o.scores, alerts=o.alerts) for name, o in outputs.items() if len(o.scores)},
    )
    tables = {}
    for stage, title, rows in training.findings:
        tables[f"{runs.names.get(stage, stage.kind)}: {title}"] = [dict(row) for row in rows]
    tables["runs, on held-out users"] = validation
    return Findings(tables, [user.digest() for user in training.users])


def fit_run(run: Run, training: Training) -> Ints:
    """Fit its stages and tune its policy, in place. Gives the held-out users' delays."""
    output = fit(run.scorer, training)
    tuned = tune_policies([run.policy], output, training, [run.metric], run.search)[run.metric]
    run.policy = tuned.policy
    run.policy.fit(training)
    delay = tuned.delays[training.owner]  # for a run that heeds this one's alerts
    training.outputs[run.policy] = Output(
        alerts=(delay != NO_ALERT) & (training.position + 1 >= delay)
    )
    return tuned.delays


@frozen_heap()
def honest_outputs(runs: Runs, users: Sequence[User]) -> Training:
    """The users, with each scorer's output from models that never saw that user's label.

    Training kept those of its own users. Where they do not serve, copies are fitted fold by fold.
    """
    training = Training(users, runs.training.folds, runs.training.seed)
    scorers = list(dict.fromkeys(run.scorer for run in runs.runs))
    fitted = [stage for stage in in_order(scorers) if stage in runs.fitted]
    kept = _kept(runs) if runs.fitted >= set(scorers) else None
    places = _places(kept, training) if kept else np.full(len(training.rows), -1)
    unkept = [training.users[author] for author in training.authors(np.flatnonzero(places < 0))]
    if any(stage.learns for stage in fitted) and count_seen(runs, unkept):
        if not runs.models:
            raise InputError(
                "the runs were trained on these users, with other histories; tune on the same "
                "corpus, or train into a models folder and tune that"
            )
        log.info("the models have seen these users, so copies of them are fitted fold by fold")
        with closing(load_models(runs.models)) as copies:
            training.outputs |= {s: fit(copies.stages[runs.names[s]], training) for s in fitted}
        kept = None
    elif unkept:
        for stage in fitted:
            played(stage, training)
    for scorer in scorers:
        if kept:
            known = kept.outputs[runs.names[scorer]]
            both = Output.stack([known, training.outputs[scorer]]) if unkept else known
            training.outputs[scorer] = both.take(
                np.where(places < 0, len(known.scores) + training.rows, places)
            )
        fit(scorer, training)
    return training


def count_seen(runs: Runs, users: Sequence[User]) -> int:
    """How many of the users the runs were trained on, be it with more or fewer writings."""
    kept = read_held_out(runs.models) if runs.models else runs.held_out
    openings = set(read_record(runs.models)["trained_on"] if runs.models else ())
    marks = set(kept.marks.tolist() if kept else ())
    return sum(
        user.digest() in openings
        or not marks.isdisjoint(user.marks(len(user.writings) // SAMPLED + 1))
        for user in users
    )


def _kept(runs: Runs) -> HeldOut | None:
    return read_held_out(runs.models) if runs.models and not runs.edited else runs.held_out


def _places(kept: HeldOut, training: Training) -> Ints:
    """Each row's place among the kept ones, or -1."""
    starts = dict(zip(kept.histories, np.cumsum(kept.lengths) - kept.lengths, strict=True))
    found = np.array([starts.get(user.digest(None), -1) for user in training.users])[training.owner]
    return np.asarray(np.where(found < 0, -1, found + training.position))
