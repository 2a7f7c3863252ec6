"""The classifiers of single posts on EDOS and ConvAbuse: python -m benchmarks.posts"""

import csv
import json
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple, get_args

import numpy as np
import typer

from erisk_bot import posts
from erisk_bot.cli import show
from erisk_bot.formats.tables import read_rows
from erisk_runs import InputError
from erisk_runs.classifiers import Targets
from erisk_runs.classifiers.ensemble import Pooling, pool
from erisk_runs.classifiers.metrics import hard_scores
from erisk_runs.classifiers.rule import Rule
from erisk_runs.classifiers.votes import Votes
from erisk_runs.support.errors import suggest

Result = dict[str, Any]


class System(NamedTuple):
    file: str
    label: str
    classifier: Result  # empty for the default; its `parts` name other systems
    hard: bool = False


FEW = {"train": 1000, "dev": 500, "test": None}  # posts, for the costly systems
PANEL = 3  # ConvAbuse's usual number of annotators
UTTERANCE = ["conv_id", "prev_agent", "prev_user", "agent"]

TUNED = {"kind": "fine-tuned", "epochs": 2, "stop_on": "f1"}
MINILM = TUNED | {"model": "sentence-transformers/all-MiniLM-L6-v2", "learning_rate": 2e-4}
RARE = MINILM | {"epochs": 1, "batch": 16, "balance": 0.5}
VOTED = MINILM | {"epochs": 4, "stop_on": "loss"}
NLI = {"model": "cross-encoder/nli-MiniLM2-L6-H768", "batch": 16}
WORDS = {"template": "This text is {}."}
PARTS = ["roberta", "minilm", "linguistic"]
JOINED = {"kind": "knowledge-integration", "parts": ["minilm", "linguistic"]}
STACK = {"kind": "stack", "parts": ["minilm", "category", "vector"]}

SYSTEMS = {
    "zero-shot": System("edos-few", "label_sexist", NLI | WORDS | {"kind": "zero-shot"}),
    "standard-few": System("edos-few", "label_sexist", TUNED | NLI),
    "nli-few": System("edos-few", "label_sexist", TUNED | NLI | WORDS | {"kind": "nli"}),
    "linguistic": System("edos", "label_sexist", {"kind": "linguistic"}),
    "minilm": System("edos", "label_sexist", MINILM),
    "roberta": System("edos", "label_sexist", {}),
    "integration": System("edos-few", "label_sexist", JOINED),
    "category": System("edos-sexist", "label_category", RARE),
    "vector": System("edos-sexist", "label_vector", RARE),
    "sexist-stack": System("edos-few", "label_sexist", STACK),
    "category-stack": System("edos-sexist", "label_category", STACK),
    "vector-stack": System("edos-sexist", "label_vector", STACK),
}
for task in ("abuse", "severity"):
    SYSTEMS[f"{task}-hard"] = System("convabuse", task, VOTED, hard=True)
    SYSTEMS[f"{task}-soft"] = System("convabuse", task, VOTED)
    SYSTEMS[f"{task}-regression"] = System("convabuse", task, VOTED | {"loss": "squared"})


def main(
    names: Annotated[list[str] | None, typer.Argument(help="Only these systems.")] = None,
    data: Annotated[Path, typer.Option(help="Holds edos.csv and convabuse.csv.")] = Path(
        "../shared/posts"
    ),
    work: Annotated[Path, typer.Option(help="Keeps the models and results.")] = Path(
        ".erisk-cache/posts"
    ),
    split: Annotated[str, typer.Option(help="Choose settings on dev.")] = "test",
) -> None:
    """Train each system that the work folder lacks, and print the scores and training times."""
    for name in set(names or ()) - SYSTEMS.keys():
        raise InputError(f"no system '{name}'; {suggest(name, SYSTEMS)}")
    work.mkdir(parents=True, exist_ok=True)
    if not (work / "convabuse-held.csv").exists():  # the last to be written
        write_files(data, work)
    rows = {name: measured(name, work, split) for name in names or SYSTEMS}
    if rows.keys() >= set(PARTS):
        rows |= {f"ensemble-{by}": ensemble(by, work, split) for by in get_args(Pooling)}
    for title, voted in {"EDOS": False, "ConvAbuse": True}.items():
        chosen = [{"system": n} | row for n, row in rows.items() if ("icm_soft" in row) == voted]
        if chosen:
            show.table(f"{title}, {split} split", chosen)


def write_files(data: Path, work: Path) -> None:
    """Each file is written whole, and again with its dev and test posts alone."""
    edos = [row for _, row in read_rows(data / "edos.csv", ["text"], others=True)]
    files = {
        "edos": edos,
        "edos-few": [r for s, n in FEW.items() for r in [r for r in edos if r["split"] == s][:n]],
        "edos-sexist": [row for row in edos if row["label_sexist"] == "sexist"],
        "convabuse": [vote(r) for _, r in read_rows(data / "convabuse.csv", ["user"], others=True)],
    }
    files |= {f"{n}-held": [r for r in rows if r["split"] != "train"] for n, rows in files.items()}
    for name, rows in files.items():
        with (work / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)


def vote(row: Result) -> Result:
    """ConvAbuse has no splits, so whole conversations are dealt 6 : 1 : 3."""
    severity = next(n for n in range(-3, 2) if row[f"is_abuse.{n}"] == "1")
    lot = zlib.crc32(row["conv_id"].encode()) % 10
    return {
        "id": json.dumps([row[name] for name in UTTERANCE]),
        "text": row["user"],
        "abuse": "yes" if severity < 0 else "no",
        "severity": severity,
        "split": "train" if lot < 6 else "dev" if lot < 7 else "test",
    }


def measured(name: str, work: Path, split: str) -> Result:
    system, training = SYSTEMS[name], trained(name, work)
    held, answers = work / f"{system.file}-held.csv", work / f"{name}.jsonl"
    if not answers.exists():
        posts.label(held, answers, work / name)

    def scores(snap: int | None = None) -> Result:
        return posts.evaluate(held, predictions=answers, label=system.label, split=split, snap=snap)

    plain = scores()
    row = {key: plain[key] for key in ("posts", "accuracy", "macro_f1")}
    if system.file == "convabuse":
        row |= {key: plain[key] for key in ("icm_soft", "icm_soft_norm")}
        row |= {f"snapped_{key}": scores(PANEL)[key] for key in ("icm_soft", "icm_soft_norm")}
    return row | {key: round(training[key]) for key in ("seconds", "cpu_seconds")}


def trained(name: str, work: Path) -> Result:
    """A system's times leave out those of its parts."""
    file, label, classifier, hard = SYSTEMS[name]
    for part in (parts := classifier.get("parts", [])):
        trained(part, work)
    settings = {"parts": [work / part for part in parts]} if parts else {}
    options = {"classifier": classifier | settings, "label": label, "hard": hard, "overwrite": True}
    path = work / f"{name}-training.json"
    return kept(path, lambda: posts.train(work / f"{file}.csv", work / name, **options))


def kept(path: Path, measure: Callable[[], Result]) -> Result:
    if not path.exists():
        wall, cpu = time.perf_counter(), time.process_time()
        result = measure()
        result |= {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}
        path.write_text(json.dumps(result))
    return dict(json.loads(path.read_text()))


def ensemble(by: Pooling, work: Path, split: str) -> Result:
    """Pools the parts' kept answers, which spares three passes of every network."""
    labels = ("not sexist", "sexist")
    parts = [[row for _, row in read_rows(work / f"{n}.jsonl", [], others=True)] for n in PARTS]
    answers = [np.array([[row[f"p_{name}"] for name in labels] for row in rows]) for rows in parts]
    pooled = pool([Targets(labels, shares) for shares in answers], by)
    votes = Votes.tally([[[str(row["label_sexist"])]] for row in parts[0]], labels)
    dev, scored = (np.array([row["split"] == name for row in parts[0]]) for name in ("dev", split))
    rule = Rule.plain(votes).tuned(votes.take(dev), pooled[dev])
    scores = hard_scores(votes.take(scored), rule.decide(pooled[scored]))
    return {"posts": int(scored.sum())} | {key: scores[key] for key in ("accuracy", "macro_f1")}


if __name__ == "__main__":
    typer.run(main)
