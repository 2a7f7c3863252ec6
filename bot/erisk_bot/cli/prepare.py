"""Commands for the weeks before a campaign."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from erisk_bot import conventions
from erisk_bot.cli import show
from erisk_bot.cli.options import (
    RANKS_AT,
    AcceptChanges,
    Columns,
    Corpora,
    Journal,
    Json,
    Models,
    Offset,
    Positive,
    RanksAt,
    Runs,
    SameUsers,
    Seed,
    Set,
    Truth,
    numbers,
    overrides,
    reading,
)
from erisk_bot.conventions import MODELS, REPLAY_JOURNAL, TUNED
from erisk_bot.formats.text import one_line
from erisk_runs import InputError
from erisk_runs.presets import PRESETS

Preset = Annotated[str, Option(metavar="PRESET|FILE", help=f"{', '.join(PRESETS)} or a runs file.")]


def demo(
    corpora: Annotated[
        Path | None, Argument(metavar="[FOLDER]", help="Holds `train` and `test` corpora.")
    ] = None,
    runs: Preset = "default",
    sets: Set = None,
    folder: Annotated[Path, Option(help="Where the demo keeps its files.")] = Path("erisk-demo"),
    json: Json = False,
) -> None:
    """Train, serve, run and evaluate in one go.

    Without FOLDER, it uses a small synthetic corpus.
    """
    from erisk_bot.api.demo import demo
    from erisk_runs.runs_file import read_runs

    os.environ["ERISK_CACHE"] = str(folder / ".erisk-cache")
    result = demo(corpora, read_runs(runs, overrides(sets)), folder)
    if result is None:
        raise Exit(conventions.Exit.STOPPED)
    if not (corpora or json):
        print("The corpus is synthetic: these scores say nothing about real users.\n")
    show.metrics(result, json)


def inspect(
    corpus: Corpora,
    truth: Truth = None,
    columns: Columns = None,
    positive: Positive = None,
    same_users: SameUsers = False,
    json: Json = False,
    export: Annotated[Path | None, Option(help="Write the writings as JSON Lines.")] = None,
) -> None:
    """Say what a corpus holds and what is odd about it."""
    from erisk_bot import corpus as corpora

    sources = [path.resolve() for path in (*corpus, truth) if path]
    if export and any(source.is_relative_to(export.resolve()) for source in sources):
        raise InputError(f"{export} is being read, and an export would erase it; name another")
    read = corpora.read_corpus(corpus, **reading(truth, columns, positive, same_users))
    if export:
        corpora.export(read, export)
    summary = corpora.summarise(read)
    if json:
        return show.as_json(summary)
    notes = summary.pop("notes")
    show.facts(summary)
    for note in notes:
        print(f"note: {one_line(note)}")
    return None


def train(
    corpus: Corpora,
    runs: Preset = "default",
    models: Models = None,
    sets: Set = None,
    seed: Seed = None,
    truth: Truth = None,
    columns: Columns = None,
    positive: Positive = None,
    same_users: SameUsers = False,
) -> None:
    """Fit the runs, and tune what they leave open on held-out users."""
    from erisk_bot import api

    findings = api.train(
        corpus,
        runs,
        models or MODELS,
        overrides(sets),
        seed=seed,
        **reading(truth, columns, positive, same_users),
    )
    for title, rows in findings.tables.items():
        show.table(title, rows)


def tune(
    corpus: Corpora,
    runs: Annotated[str | None, Option(metavar="PRESET|FILE", help="The runs to tune.")] = None,
    sets: Set = None,
    models: Models = None,
    scorer: Annotated[
        str | None, Option(metavar="FILE.py:NAME", help="Make a run of it for each metric.")
    ] = None,
    scores: Annotated[
        Path | None, Option(help="A table of nick, round and score; CORPUS may be a truth file.")
    ] = None,
    metric: Annotated[
        list[str] | None, Option(help="latency_f1, f1, f05, erde5 or erde50; may be repeated.")
    ] = None,
    policy: Annotated[
        list[str] | None, Option(metavar="KIND|all", help="Try these kinds; may be repeated.")
    ] = None,
    out: Annotated[Path, Option("--out", "-o", help="The runs file to write.")] = TUNED,
    seed: Seed = None,
    accept_changes: AcceptChanges = False,
    truth: Truth = None,
    columns: Columns = None,
    positive: Positive = None,
    same_users: SameUsers = False,
    json: Json = False,
) -> None:
    """Search policy settings on held-out users, and write a runs file."""
    from erisk_bot import api

    summaries = api.tune(
        corpus,
        runs,
        models,
        out,
        overrides=overrides(sets),
        scorer=scorer,
        scores=scores,
        metrics=metric or (),
        policies=policy or (),
        seed=seed,
        accept_changes=accept_changes,
        **reading(truth, columns, positive, same_users),
    )
    if json:
        return show.as_json({"runs": summaries})
    return show.table("The best settings, scored on the users that chose them", summaries)


def replay(
    corpus: Corpora,
    runs: Runs = None,
    sets: Set = None,
    models: Models = None,
    journal: Journal = REPLAY_JOURNAL,
    accept_changes: AcceptChanges = False,
    users: Annotated[int | None, Option(min=1, help="Only a fixed sample of so many.")] = None,
    rounds: Annotated[int | None, Option(min=1, help="Only the first so many.")] = None,
    offset: Offset = 0,
    ranks_at: RanksAt = RANKS_AT,
    truth: Truth = None,
    columns: Columns = None,
    positive: Positive = None,
    same_users: SameUsers = False,
    json: Json = False,
) -> None:
    """Play a corpus without a server, and print the official metrics."""
    from erisk_bot import api

    result = api.replay(
        corpus,
        runs,
        models,
        journal,
        overrides=overrides(sets),
        users=users,
        rounds=rounds,
        offset=offset,
        ranks_at=numbers(ranks_at),
        accept_changes=accept_changes,
        **reading(truth, columns, positive, same_users),
    )
    show.metrics(result, json)
