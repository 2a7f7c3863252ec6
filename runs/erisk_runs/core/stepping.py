"""One stage at a time through many rounds, as training and the checks need it."""

from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace

import numpy as np

from erisk_runs.core.folds import Histories, Training
from erisk_runs.core.memory import Kept, Memory
from erisk_runs.core.output import Output
from erisk_runs.core.recovery import StageFailure, attempt
from erisk_runs.core.stage import Batch, Policy, Stage
from erisk_runs.core.writing import Writing
from erisk_runs.support.arrays import Ints
from erisk_runs.support.errors import InputError
from erisk_runs.support.progress import track

CHUNK = 4096  # writings at a time, for a stage that remembers nothing


def through_rounds(
    stage: Stage, rounds: Iterable[tuple[Sequence[Writing], Sequence[Output]]], probe: bool = False
) -> Iterator[tuple[Batch, Output]]:
    """What the stage is given and what it gives, for each round's writings and inputs."""
    keys = {source: str(place) for place, source in enumerate([*stage.inputs, stage])}
    memory, ranks = Memory(keys, [stage]), dict[str, float]()
    for writings, inputs in rounds:
        nicks = [writing.nick for writing in writings]
        batch = replace(memory.batch(stage, writings, inputs), probe=probe)
        if isinstance(stage, Policy):
            present = set(nicks)
            batch = replace(batch, absent=np.array([ranks[n] for n in ranks if n not in present]))
        output = attempt(stage, deepcopy(batch) if probe else batch)  # a check trusts no stage
        yield batch, output
        states = {nick: {keys[stage]: s} for nick, s in zip(nicks, output.states, strict=False)}
        kept = (Kept(keys[s], nicks, inputs[stage.inputs.index(s)]) for s in memory.recalled)
        memory.add(writings, states, kept)
        if isinstance(stage, Policy):
            ranks.update(zip(nicks, output.scores.tolist(), strict=True))


def play(stage: Stage, cohort: Histories, rows: Ints | None = None) -> Output:
    """Step a stage as it stands through all rows, or through the rows of some users."""
    rows = cohort.rows if rows is None else rows
    if stage.remembers:
        by_round = rows[np.argsort(cohort.position[rows], kind="stable")]
        parts = np.split(by_round, np.flatnonzero(np.diff(cohort.position[by_round])) + 1)
    else:
        parts = np.split(rows, range(CHUNK, len(rows), CHUNK))
    inputs, writings = [cohort.outputs[source] for source in stage.inputs], cohort.served_writings
    rounds = (
        ([writings[row] for row in part.tolist()], [given.take(part) for given in inputs])
        for part in track(parts, stage.kind)
    )
    try:
        outputs = [output._replace(states=()) for _, output in through_rounds(stage, rounds)]
    except StageFailure as failure:
        raise InputError(f"{stage.kind} fails: {failure.in_full()}") from None
    whole, played = Output.stack(outputs), np.concatenate(parts)
    return whole if np.array_equal(played, rows) else whole.take(np.argsort(played))


def fit(stage: Stage, training: Training) -> Output:
    """A stage's held-out output. It and what it draws on are fitted, unless that is done."""
    if stage not in training.outputs:
        for source in stage.inputs:
            fit(source, training)
        held_out = (
            stage.fit(training.read_by(stage.history_as_read)) if stage.needs_training else None
        )
        training.outputs[stage] = play(stage, training) if held_out is None else held_out
    return training.outputs[stage]


def played(stage: Stage, cohort: Histories) -> Output:
    """A fitted stage's output. It and what it draws on are played, unless that is done."""
    if stage not in cohort.outputs:
        for source in stage.inputs:
            played(source, cohort)
        cohort.outputs[stage] = play(stage, cohort)
    return cohort.outputs[stage]
