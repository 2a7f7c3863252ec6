"""The command `compare`, and its leaderboard in a terminal."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from erisk_bot.cli import show
from erisk_bot.cli.options import (
    Columns,
    Corpora,
    Json,
    Positive,
    SameUsers,
    Set,
    Truth,
    grid,
    overrides,
    reading,
)
from erisk_bot.formats.text import DECISIONS, one_line

SHOWN = ("latency_f1", "f1", "erde5", "erde50")


def compare(
    corpus: Corpora,
    runs: Annotated[
        list[str] | None, Option(metavar="PRESET|FILE", help="May be repeated.  [default: default]")
    ] = None,
    vary: Annotated[
        list[str] | None,
        Option(metavar="STAGE.SETTING=V1,V2", help="Try each value; several make a grid."),
    ] = None,
    sets: Set = None,
    metric: Annotated[str, Option(help="Rank by latency_f1, f1, erde5 or erde50.")] = "latency_f1",
    hold_out: Annotated[
        Literal["folds", "corpora", "later"],
        Option(help="Random folds, each corpus in turn, or the later third of the users."),
    ] = "folds",
    folds: int = 5,
    repeats: Annotated[int, Option(help="Deal the folds so many times.")] = 1,
    seed: Annotated[int, Option(help="Of the folds.")] = 0,
    out: Annotated[
        Path | None, Option("--out", "-o", help="Write the best rows as a runs file.")
    ] = None,
    pick: Annotated[
        list[str] | None, Option(metavar="ROW", help="Write this row instead; may be repeated.")
    ] = None,
    html: Annotated[Path | None, Option(help="Also write a page, with plots.")] = None,
    latex: Annotated[Path | None, Option(help="Also write the tables as LaTeX.")] = None,
    csv: Annotated[Path | None, Option(help="Also write the tables as CSV.")] = None,
    jobs: Annotated[
        int | None, Option(min=1, help="Processes.  [default: one for each core]")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Carry an interrupted one on.")] = False,
    truth: Truth = None,
    columns: Columns = None,
    positive: Positive = None,
    same_users: SameUsers = False,
    json: Json = False,
) -> None:
    """Cross-validate runs and their variants on the same folds, and rank them."""
    from erisk_bot import api

    result = api.compare(
        corpus,
        runs or "default",
        grid(vary),
        overrides=overrides(sets),
        metric=metric,
        hold_out=hold_out,
        folds=folds,
        repeats=repeats,
        seed=seed,
        out=out,
        pick=pick or (),
        html=html,
        latex=latex,
        csv=csv,
        jobs=jobs,
        resume=resume,
        **reading(truth, columns, positive, same_users),
    )
    if json:
        return show.as_json(result)
    rows = [_row(run, result["metric"]) for run in result["runs"]]
    show.table(f"Held-out users, by {DECISIONS[result['metric']]}, with 95% intervals", rows)
    for line in [*result["notes"], *(f"{f['name']}: {f['cause']}" for f in result["failed"])]:
        print(one_line(line))
    if out:
        print(one_line(f"{out} holds: {', '.join(result['entry'])}"))
    return None


def _row(run: Mapping[str, Any], metric: str) -> dict[str, Any]:
    def spanned(value: float, interval: list[float], spec: str) -> str:
        return f"{value:{spec}} ({interval[0]:{spec}}, {interval[1]:{spec}})"

    def measured(name: str) -> str:
        return spanned(run[name], run["intervals"][name], ".3f")

    gap = run["minus_best"]
    return {
        "run": run["name"],
        metric: measured(metric),
        "minus the best": spanned(gap["value"], gap["interval"], "+z.3f"),
        "beyond chance": gap["beyond_chance"],
        **{name: measured(name) for name in SHOWN},
        "precision": run["precision"],
        "recall": run["recall"],
    }
