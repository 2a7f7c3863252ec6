"""Each preset's decision and ranking metrics on three corpora: python -m benchmarks.accuracy"""

import hashlib
import json
import time
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from erisk_bot import logs
from erisk_bot.cli import show
from erisk_bot.cli.options import Set, overrides
from erisk_bot.corpus import read_corpus
from erisk_runs import InputError, User
from erisk_runs.core.folds import Training
from erisk_runs.evaluation.scoring import Record, evaluate, play_through
from erisk_runs.fitting.train import train
from erisk_runs.runs_file.reading import find_runs, read_runs

PRESETS = ["default", "default+description", "strong", "baselines", "uned"]
DESCRIPTIONS = {  # for an entry named PRESET+description
    "mood": "depression, anxiety, loneliness, hopelessness and suicidal thoughts",
    "sobriety": "alcohol or drug addiction, quitting drinking or smoking, relapse and sobriety",
    "startups": "legal matters: contracts, incorporation, taxes, patents, trademarks and lawyers",
}
DECISIONS = ("precision", "recall", "f1", "erde5", "erde50", "latency", "latency_f1")
RANKS_AT = ("1", "100")
RESAMPLES = 1000

Result = dict[str, Any]


def main(
    entries: Annotated[
        list[str] | None,
        typer.Argument(help="Presets or runs files, each with +description or not."),
    ] = None,
    corpus: Annotated[list[str] | None, typer.Option(help="Only these corpora.")] = None,
    corpora: Annotated[Path, typer.Option(help="Holds NAME/train.zip and NAME/test.zip.")] = Path(
        "../shared/corpora"
    ),
    work: Annotated[Path, typer.Option(help="Keeps the results.")] = Path(".erisk-cache/accuracy"),
    folds: Annotated[int, typer.Option(help="Cross-validate on train, leaving test unread.")] = 0,
    sets: Set = None,
    again: Annotated[bool, typer.Option(help="Measure what the work folder has, too.")] = False,
) -> None:
    """Train on each corpus, play its test split, and print the metrics with 95% intervals."""
    logs.configure()
    work.mkdir(parents=True, exist_ok=True)
    results: dict[str, dict[str, Result]] = {}
    for name in corpus or DESCRIPTIONS:
        for entry in entries or PRESETS:
            source = entry.removesuffix("+description")
            document = tomllib.loads(find_runs(source).read_text(encoding="utf-8-sig"))
            settings = (described(document, name) if source != entry else {}) | overrides(sets)
            digest = hashlib.sha256(json.dumps([document, settings, folds]).encode()).hexdigest()
            path = work / f"{Path(source).stem}-{name}-{digest[:8]}.json"
            if again or not path.exists():
                path.write_text(json.dumps(measure(source, settings, corpora / name, folds)))
            results.setdefault(name, {})[entry] = json.loads(path.read_text())
    report(results, f"train, in {folds} folds" if folds else "test")


def described(document: dict[str, Any], corpus: str) -> dict[str, str]:
    stages = [name for name, table in document["stage"].items() if "description" in table]
    return {f"{name}.description": DESCRIPTIONS[corpus] for name in stages}


def measure(source: str, settings: dict[str, Any], folder: Path, folds: int) -> Result:
    records, truth, seconds = [], {}, np.zeros(2)
    for seen, held in splits(folder, folds):
        with closing(read_runs(source, settings)) as runs:
            began = time.perf_counter()
            tables = train(runs, seen).tables if runs.untrained else {}
            trained = time.perf_counter()
            records.append(play_through(runs, held))
        seconds += trained - began, time.perf_counter() - trained
        truth |= {user.nick: user.label for user in held}
    result = evaluate(pooled(records), truth, resamples=RESAMPLES)
    return result | {"seconds": seconds.tolist(), "findings": tables}


def splits(folder: Path, folds: int) -> Iterator[tuple[Sequence[User], Sequence[User]]]:
    """The users to train on and those to play. Folds hold out users from all tuning too."""
    users = labelled(folder / "train.zip")
    if not folds:
        yield users, labelled(folder / "test.zip")
        return
    dealt = Training(users, folds)
    for fold in np.unique(dealt.fold):
        seen, held = (np.flatnonzero(side) for side in (dealt.fold != fold, dealt.fold == fold))
        yield [dealt.users[n] for n in seen], [dealt.users[n] for n in held]


@cache
def labelled(path: Path) -> list[User]:
    return read_corpus([path]).labelled()


def pooled(records: Sequence[Record]) -> Record:
    """Campaigns among different users, as if they were one."""
    whole = Record(records[0].runs, nicks=[nick for record in records for nick in record.nicks])
    whole.delays = np.hstack([record.delays for record in records])
    for rounds in sorted(set.intersection(*(set(record.rankings) for record in records))):
        whole.rankings[rounds] = np.hstack([record.rankings[rounds] for record in records])
    return whole


def report(results: dict[str, dict[str, Result]], split: str) -> None:
    figures: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for corpus, entries in results.items():
        decisions, rankings = [], []
        for entry, result in entries.items():
            for run in result["runs"]:
                head, spread = {"preset": entry, "run": run["name"]}, run["intervals"]
                decided, ranked = {key: run[key] for key in DECISIONS}, ranks(run)
                decisions.append(head | with_intervals(decided, spread))
                rankings.append(head | with_intervals(ranked, ranks(spread)))
                figures.setdefault((entry, run["name"]), []).append(decided | ranked)
        show.table(f"{corpus}, {split}: decisions", decisions)
        show.table(f"{corpus}, {split}: rankings", rankings)
    means = [{"preset": entry, "run": run} | mean(rows) for (entry, run), rows in figures.items()]
    show.table(f"Mean of {', '.join(results)}; {split}", means)
    print("These scores compare methods with each other. They are not comparable with eRisk's.")


def ranks(run: Result) -> dict[str, Any]:
    names = {"p10": "P@10", "ndcg10": "NDCG@10", "ndcg100": "NDCG@100"}
    reached = [rounds for rounds in RANKS_AT if rounds in run["ranking"]]
    return {f"{names[key]} after {n}": run["ranking"][n][key] for n in reached for key in names}


def with_intervals(values: dict[str, Any], spreads: dict[str, Any]) -> dict[str, str]:
    return {
        key: f"{cell(value, key)} ({'-'.join(cell(end, key) for end in spreads[key] or [None])})"
        for key, value in values.items()
    }


def cell(value: float | None, key: str) -> str:
    return "-" if value is None else f"{value:.1f}" if key == "latency" else f"{value:.3f}"


def mean(rows: list[dict[str, Any]]) -> dict[str, str]:
    columns = {key: [row.get(key) for row in rows] for key in rows[0]}
    return {key: cell(None if None in c else float(np.mean(c)), key) for key, c in columns.items()}


if __name__ == "__main__":
    try:
        typer.run(main)
    except InputError as error:
        raise SystemExit(str(error)) from None
