"""Time and peak memory of every command, beside its yardsticks: python -m benchmarks.speed"""

import csv
import json
import sqlite3
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cached_property
from itertools import islice, pairwise
from pathlib import Path
from statistics import median
from typing import Annotated

import typer

from benchmarks.stopwatch import Stopwatch, Timing
from benchmarks.yardsticks import MODEL

Row = Sequence[object]
STARTS = 9  # of a command so quick that one says little


class Bench:
    """Each public method is a part of the benchmark, and yields a table with its heading first."""

    def __init__(self, data: Path, work: Path) -> None:
        self.data, self.work = data, work

    def small(self) -> Iterator[Row]:
        yield from self._commands("startups")

    def mood(self) -> Iterator[Row]:
        yield from self._commands("mood")

    def targets(self) -> Iterator[Row]:
        """Ours against the plain bot and the floor, on mood."""
        watch, test = self._watch("targets"), self._split("mood", "test")
        with watch.serving(test) as url:
            plain = _reported(
                watch.module("yardsticks", "plain", url, self._split("mood", "train"))
            )
        with watch.serving(test) as url:
            floor = _reported(watch.module("yardsticks", "floor", url, "writings"))

        def row(work: str, timing: Timing) -> Row:
            ratios = plain.seconds / timing.seconds, timing.seconds / floor.seconds
            return work, timing, *(f"{ratio:.1f}" for ratio in ratios)

        yield "mood", "time, memory", "times as fast as the plain bot", "times the floor"
        yield row("the plain bot (from a sample of rounds)", plain)
        yield row("the floor", floor)
        for preset in ("default", "uned"):
            models = self._models("mood", preset)
            with watch.serving(test):
                yield row(f"`run`, `{preset}`", watch.bot("run", "--models", models))
            yield row(f"`replay`, `{preset}`", watch.bot("replay", test, "--models", models))
            if _answers(watch.folder / "campaign.db") != _answers(watch.folder / "replay.db"):
                raise SystemExit(f"run and replay disagree with {preset}")
        with watch.serving(test):
            watch.bot("run", "--models", self._models("mood"), "--max-rounds", 2000)
            yield "resuming at round 2,000, to the end", watch.bot("run"), "", ""

    def encoding(self) -> Iterator[Row]:
        timing = self._watch("encoding").module("encoding", self._split("mood", "test"))
        ours, theirs, cosine = json.loads(timing.output).values()
        yield "encoding a sample of mood's rounds", "writings a second", "times", "mean cosine"
        yield "sentence-transformers", f"{theirs:,.0f}", "1.0", ""
        yield "`transformer`", f"{ours:,.0f}", f"{ours / theirs:.1f}", f"{cosine:.3f}"

    def starts(self) -> Iterator[Row]:
        watch, test = self._watch("starts"), self._split("startups", "test")
        watch.bot("replay", test, "--models", self._models("startups"), "--journal", "campaign.db")

        def usual(*arguments: str) -> Timing:
            return sorted(watch.process(sys.executable, *arguments) for _ in range(STARTS))[
                STARTS // 2
            ]

        bare = usual("-c", "import pydantic")
        yield "start", "time, memory", "times the bare Python"
        yield "`python -c 'import pydantic'`", bare, "1.0"
        for command in ("--help", "status"):
            timing = usual("-m", "erisk_bot", command)
            yield f"`{command}`", timing, f"{timing.seconds / bare.seconds:.1f}"

    def scaling(self) -> Iterator[Row]:
        watch = self._watch("scaling")
        yield "users x rounds", "`run`", "ms a round, in each quarter of the campaign"
        for shape in ("100x200", "1000x200", "100x2000"):
            with watch.serving(self._dealt(shape)):
                timing = watch.bot("run", "--models", self._models("mood"))
            yield shape.replace("x", " x "), timing, _pace(watch.folder / "campaign.db")

    def tenfold(self) -> Iterator[Row]:
        yield from self._large("tenfold", "writings")

    def threads(self) -> Iterator[Row]:
        yield from self._large("threads", "discussions")

    def presets(self) -> Iterator[Row]:
        watch, test = self._watch("presets"), self._split("startups", "test")
        yield "startups", "`train`", "`run`"
        for preset in ("uned", "baselines", "strong", "uc3m"):
            trained = watch.bot("train", self._split("startups", "train"), "--runs", preset)
            with watch.serving(test):
                yield f"`{preset}`", trained, watch.bot("run")
        with watch.serving(test):
            described = "condition.description=contracts, patents, lawyers"
            sample = watch.bot("run", "--runs", "zero-shot", "--set", described, "--max-rounds", 3)
            yield "`zero-shot` (a sample of 3 rounds)", "", sample

    def posts(self) -> Iterator[Row]:
        watch, edos = self._watch("posts"), self.data / "posts" / "edos.csv"
        with edos.open(encoding="utf-8", newline="") as whole:
            rows = list(islice(csv.reader(whole), 501))
        with (few := watch.folder / "few.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(rows)
        tuning = ["--classifier", "fine-tuned", "--set", f"model={MODEL}", "--set", "epochs=1"]
        watch.bot("posts", "train", few, "--label", "label_sexist", *tuning)
        yield "`posts label`, fine-tuned MiniLM", "command line", "Python"
        for title, path in {"500 posts": few, "20,000 posts": edos}.items():
            call = f"posts.label({str(path)!r}, 'python-{path.name}')"
            labelled = watch.bot("posts", "label", path, f"shell-{path.name}")
            yield title, labelled, watch.call(call, "from erisk_bot import posts")

    def _commands(self, name: str) -> Iterator[Row]:
        watch = self._watch(name)
        train, test = self._split(name, "train"), self._split(name, "test")
        scorer = f"{Path(__file__).parent.parent / 'examples' / 'keywords.py'}:score"

        def both(command: str, *arguments: object) -> Row:
            call = f"api.{command}({', '.join(repr(str(argument)) for argument in arguments)})"
            return f"`{command}`", watch.bot(command, *arguments), watch.call(call)

        yield name, "command line", "Python"
        reading = "from erisk_bot.corpus import read_corpus, summarise"
        corpus = f"read_corpus([Path({str(test)!r})])"
        yield "`inspect`", watch.bot("inspect", test), watch.call(f"summarise({corpus})", reading)
        yield both("train", train)
        yield both("replay", test)
        tuning = watch.bot("tune", train, "--scorer", scorer, "--json")
        tried = sum(run["tried"] for run in json.loads(tuning.output)["runs"])
        call = f"api.tune({str(train)!r}, scorer={scorer!r})"
        yield f"`tune` of a function ({tried:,} settings)", tuning, watch.call(call)
        with watch.serving(test):
            checked, played = watch.bot("check"), watch.bot("run")
        with watch.serving(test):
            called = watch.call("api.run()")
        serving = f"{reading}; from erisk_bot.mock.server import MockServer"
        yield (
            "`serve`, until ready",
            watch.served,
            watch.call(f"MockServer({corpus}.users)", serving),
        )
        yield "`check`", checked, ""
        yield "`run`", played, called
        yield both("status")
        yield both("evaluate", test)
        title, *timings = both("report", test)
        yield f"{title} ({(watch.folder / 'report.html').stat().st_size / 1e6:.1f} MB)", *timings
        yield both("explain", _busiest(watch.folder / "campaign.db"))
        yield both("export", "answers.parquet")

    def _large(self, shape: str, feed: str) -> Iterator[Row]:
        watch, corpus, models = self._watch(shape), self._dealt(shape), self._models("mood")
        yield shape, "command line"
        yield "`inspect`", watch.bot("inspect", corpus)
        with watch.serving(corpus, feed):
            yield "`run`", watch.bot("run", "--models", models)
        yield "`serve`, until ready", watch.served
        yield "`status`", watch.bot("status")
        for command in ("evaluate", "report"):
            yield f"`{command}`", watch.bot(command, corpus)
        yield "`explain`", watch.bot("explain", _busiest(watch.folder / "campaign.db"))
        yield "`replay`", watch.bot("replay", corpus, "--models", models)

    def _split(self, name: str, split: str) -> Path:
        return self.data / "corpora" / name / f"{split}.zip"

    def _models(self, name: str, preset: str = "default") -> Path:
        if not ((models := self.work / f"{preset}-{name}") / "current").exists():
            corpus = self._split(name, "train")
            self._setup.bot("train", corpus, "--runs", preset, "--models", models)
        return models

    def _dealt(self, shape: str) -> Path:
        if not ((folder := self.work / shape) / "risk_golden_truth.txt").exists():
            self._setup.module("inputs", shape, self._split("mood", "test"), folder)
        return folder

    @cached_property
    def _setup(self) -> Stopwatch:
        return self._watch("setup")

    def _watch(self, name: str) -> Stopwatch:
        return Stopwatch(Path(tempfile.mkdtemp(prefix=f"timing-{name}-", dir=self.work)))


PARTS = [name for name in vars(Bench) if not name.startswith("_")]


def main(
    parts: Annotated[list[str] | None, typer.Argument(help=f"Of {', '.join(PARTS)}.")] = None,
    data: Annotated[Path, typer.Option(help="Holds corpora/ and posts/.")] = Path("../shared"),
    work: Annotated[Path, typer.Option(help="Keeps models and dealt corpora.")] = Path(
        ".erisk-cache/speed"
    ),
) -> None:
    """Print a Markdown table for each part. Run nothing else meanwhile."""
    work.mkdir(parents=True, exist_ok=True)
    bench = Bench(data.resolve(), work.resolve())
    for part in parts or PARTS:
        for number, row in enumerate(getattr(bench, part)()):
            print(f"| {' | '.join(map(str, row))} |", flush=True)
            if number == 0:
                print("|---" + "|--:" * (len(row) - 1) + "|")
        print()


def _reported(timing: Timing) -> Timing:
    return timing._replace(seconds=json.loads(timing.output)["seconds"])


def _query(journal: Path, statement: str) -> list[tuple[float, ...]]:
    with closing(sqlite3.connect(journal)) as db:
        return db.execute(statement).fetchall()


def _answers(journal: Path) -> object:
    return _query(journal, "SELECT decisions FROM answers ORDER BY round, run")


def _busiest(journal: Path) -> object:
    return _query(journal, "SELECT nick FROM writings ORDER BY round DESC LIMIT 1")[0][0]


def _pace(journal: Path) -> str:
    times = [at for (at,) in _query(journal, "SELECT received_at FROM rounds ORDER BY number")]
    gaps, size = [b - a for a, b in pairwise(times)], len(times) // 4
    return ", ".join(f"{1000 * median(gaps[n * size :][:size]):.1f}" for n in range(4))


if __name__ == "__main__":
    typer.run(main)
