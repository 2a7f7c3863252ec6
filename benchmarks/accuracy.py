"""Each preset's metrics on real and on composed histories: python -m benchmarks.accuracy"""

import hashlib
import json
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import typer

from erisk_bot import logs
from erisk_bot.cli import show
from erisk_bot.cli.options import Set, overrides
from erisk_bot.corpus import read_corpus
from erisk_runs import InputError, User, Writing
from erisk_runs.evaluation.scoring import RESAMPLES, Key, Measured, Record, Scoring, play_through
from erisk_runs.fitting.train import train
from erisk_runs.runs_file.reading import find_runs, read_runs


class Task(NamedTuple):
    corpus: str
    truth: str | None = None  # a file beside the splits, in place of their own labels


TASKS = {
    "startups": Task("startups"),
    "funding": Task("founders"),
    "marketing": Task("founders", "marketing.txt"),
    "technology": Task("founders", "technology.txt"),
    "mood": Task("mood"),
    "sobriety": Task("sobriety"),
}
GROUPS = {"Real histories": list(TASKS)[:4], "Composed histories": list(TASKS)[4:]}
PRESETS = ["default", "strong", "baselines"]
HEADLINE: Key = ("latency_f1", None)
OTHERS: list[Key] = [
    *((name, None) for name in ("precision", "recall", "f1", "erde5", "erde50")),
    *(("ndcg100", rounds) for rounds in (1, 100)),
]

type Result = dict[str, Any]


def main(
    entries: Annotated[list[str] | None, typer.Argument(help="Presets or runs files.")] = None,
    task: Annotated[list[str] | None, typer.Option(help="Only these tasks.")] = None,
    corpora: Annotated[Path, typer.Option(help="Holds NAME/train.zip and NAME/test.zip.")] = Path(
        "../shared/corpora"
    ),
    work: Annotated[Path, typer.Option(help="Keeps the results.")] = Path(".erisk-cache/accuracy"),
    positives: Annotated[int | None, typer.Option(help="Train on only so many.")] = None,
    writings: Annotated[int | None, typer.Option(help="Cut every history to so many.")] = None,
    threadless: Annotated[
        list[str] | None, typer.Option(metavar="train|test", help="Drop this split's threads.")
    ] = None,
    sets: Set = None,
    again: Annotated[bool, typer.Option(help="Measure what the work folder has, too.")] = False,
) -> None:
    """Train on each task, play its test split, and print the metrics with 95% intervals."""
    logs.configure()
    if unknown := set(task or ()) - TASKS.keys():
        raise InputError(f"there is no task '{min(unknown)}'; there are {', '.join(TASKS)}")
    work.mkdir(parents=True, exist_ok=True)
    results: dict[str, dict[str, Result]] = {}
    for name in task or TASKS:
        for entry in entries or PRESETS:
            document = tomllib.loads(find_runs(entry).read_text(encoding="utf-8-sig"))
            how = [document, overrides(sets), positives, writings, threadless]
            spelt = json.dumps(how).encode()
            path = work / f"{Path(entry).stem}-{name}-{hashlib.sha256(spelt).hexdigest()[:8]}.json"
            if again or not path.exists():
                seen, held = (
                    split(corpora, TASKS[name], s, writings, threads=s not in (threadless or ()))
                    for s in ("train", "test")
                )
                result = measure(entry, overrides(sets), with_few(seen, positives), held)
                path.write_text(json.dumps(result))
            results.setdefault(name, {})[entry] = json.loads(path.read_text())
    for title, names in GROUPS.items():
        if group := {name: results[name] for name in names if name in results}:
            report(title, group)
    print("These scores compare methods with each other. They are not comparable with eRisk's.")


def split(corpora: Path, task: Task, name: str, writings: int | None, threads: bool) -> list[User]:
    folder = corpora / task.corpus
    users = labelled(folder / f"{name}.zip", folder / task.truth if task.truth else None)

    def cut(history: Sequence[Writing]) -> tuple[Writing, ...]:
        return tuple(w if threads else replace(w, thread=None) for w in history[:writings])

    return [replace(user, writings=cut(user.writings)) for user in users]


@cache
def labelled(path: Path, truth: Path | None) -> list[User]:
    return read_corpus([path], truth=truth).labelled()


def with_few(users: Sequence[User], positives: int | None) -> list[User]:
    """The first so many positive users, and the same share of the controls."""
    at_risk, controls = ([user for user in users if user.label == label] for label in (1, 0))
    share = positives and len(controls) * positives // len(at_risk)
    return [*islice(at_risk, positives), *islice(controls, share)]


def measure(entry: str, settings: dict[str, Any], seen: list[User], held: list[User]) -> Result:
    with closing(read_runs(entry, settings)) as runs:
        if runs.untrained:
            train(runs, seen)
        record = play_through(runs, held)
    return {
        "runs": record.runs,
        "nicks": record.nicks,
        "delays": record.delays.tolist(),
        "rankings": {rounds: scores.tolist() for rounds, scores in record.rankings.items()},
        "truth": {user.nick: user.label for user in held},
    }


def measured(result: Result) -> dict[str, Measured]:
    record = Record(result["runs"], nicks=result["nicks"])
    record.delays = np.array(result["delays"])
    record.rankings = {int(n): np.array(scores) for n, scores in result["rankings"].items()}
    scoring = Scoring(record, result["truth"])
    return {name: scoring.measured(n, RESAMPLES) for n, name in enumerate(record.runs)}


def mean(tasks: Sequence[Measured]) -> Measured:
    def of(tables: Sequence[Mapping[Key, Any]]) -> dict[Key, Any]:
        shared = (key for key in tables[0] if all(key in table for table in tables))
        return {key: np.mean([table[key] for table in tables], axis=0) for key in shared}

    return Measured(*map(of, zip(*tasks, strict=True)))


def report(title: str, results: Mapping[str, Mapping[str, Result]]) -> None:
    runs: dict[tuple[str, str], dict[str, Measured]] = {}
    for task, entries in results.items():
        for entry, result in entries.items():
            for name, run in measured(result).items():
                runs.setdefault((entry, name), {})[task] = run
    means = {key: mean([*tasks.values()]) for key, tasks in runs.items()}
    peers = [run for (entry, _), run in means.items() if entry == "baselines"]
    best = max(peers, key=lambda run: float(run.values[HEADLINE]), default=None)
    headlines, others = [], []
    for (entry, name), run in means.items():
        head = {"preset": entry, "run": name}
        each = {task: one.value(HEADLINE) for task, one in runs[entry, name].items()}
        lead = {"over the best baseline": with_interval(run.minus(best))} if best else {}
        headlines.append(head | each | {"mean": with_interval(run)} | lead)
        reached = (key for key in OTHERS if key in run.values)
        others.append(head | {f"{m} after {n}" if n else m: run.value((m, n)) for m, n in reached})
    show.table(f"{title}: latency-weighted F1", headlines)
    show.table(f"{title}: means of the other metrics", others)


def with_interval(run: Measured) -> str:
    low, high = run.interval(HEADLINE) or (np.nan, np.nan)
    return f"{run.values[HEADLINE]:.3f} ({low:.3f} to {high:.3f})"


if __name__ == "__main__":
    try:
        typer.run(main)
    except InputError as error:
        raise SystemExit(str(error)) from None
