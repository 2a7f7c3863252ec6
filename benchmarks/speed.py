"""Time and peak memory of every command, beside its yardsticks: python -m benchmarks.speed"""

import csv
import hashlib
import json
import sqlite3
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from itertools import islice, pairwise
from pathlib import Path
from statistics import median, median_low
from typing import Annotated

import typer

from benchmarks.comparing import LEARNER, against_a_script
from benchmarks.stopwatch import Stopwatch, Timing
from benchmarks.yardsticks import MODEL

Row = Sequence[object]
STARTS = 9  # of a command so quick that one says little
TURNS = 3  # of the floor and of `run`, taken by turns so that both meet the same machine
SAMPLE_ROUNDS = 10
SPLITS = ("train", "test")


class Bench:
    """Each public method is a part of the benchmark, and yields a table with its heading first."""

    def __init__(self, data: Path, work: Path) -> None:
        self.data, self.work = data, work

    def targets(self, preset: str = "default") -> Iterator[Row]:
        """Ours against the plain bot and the floor, on mood."""
        watch, test = self._watch("targets"), self._split("mood", "test")
        models = self._models("mood", preset)

        def served(client: Callable[..., Timing], *arguments: object) -> Timing:
            with watch.serving(test):
                return client(*arguments)

        def replayed() -> Timing:
            timing = watch.bot("replay", test, "--models", models)
            if _answers(watch.folder / "campaign.db") != _answers(watch.folder / "replay.db"):
                raise SystemExit(f"run and replay disagree with {preset}")
            return timing

        plain = served(watch.yardstick, "plain", self._split("mood", "train"))
        turns = [
            (
                served(watch.yardstick, "floor", "writings"),
                served(watch.yardstick, "bare", "writings"),
                served(watch.bot, "run", "--models", models),
            )
            for _ in range(TURNS)
        ]
        floors, bares, runs = zip(*turns, strict=True)

        def row(work: str, *timings: Timing) -> Row:
            usual, seconds = median_low(timings), [timing.seconds for timing in timings]
            ratios = plain.seconds / usual.seconds, usual.seconds / median_low(floors).seconds
            spread = f" ({min(seconds):.1f} to {max(seconds):.1f} s)" if timings[1:] else ""
            return work, f"{usual}{spread}", *(f"{ratio:.1f}" for ratio in ratios)

        yield "mood", "time, memory", "times as fast as the plain bot", "times the floor"
        yield row("the plain bot (from a sample of rounds)", plain)
        yield row("the floor", *floors)
        yield row("the floor on bare `http.client`", *bares)
        yield row(f"`run`, `{preset}`", *runs)
        yield row(f"`replay`, `{preset}`", replayed())
        with watch.serving(test):
            watch.bot("run", "--models", models, "--max-rounds", 2000)
            yield "resuming at round 2,000, to the end", watch.bot("run"), "", ""

    def uned(self) -> Iterator[Row]:
        yield from self.targets("uned")

    def discussions(self) -> Iterator[Row]:
        """Ours against the floor, on 5.2 million comments, with models that read threads."""
        watch, corpus = self._watch("discussions"), self._dealt("threads")
        models = self._models("founders")
        with watch.serving(corpus, "discussions"):
            floor = watch.yardstick("floor", "discussions")
        with watch.serving(corpus, "discussions"):
            ours = watch.bot("run", "--models", models)
        yield "threads", "time, memory", "times the floor"
        yield "the floor", floor, "1.0"
        yield "`run`, `default`", ours, f"{ours.seconds / floor.seconds:.1f}"

    def comparing(self) -> Iterator[Row]:
        watch = self._watch("comparing")
        (watch.folder / "learner.toml").write_text(LEARNER)
        mood, founders = (self._split(name, "train") for name in ("mood", "founders"))
        penalties, alphas = (1e-4, 2e-4, 4e-4), [round(0.01 * 1.5**n, 3) for n in range(20)]
        yield "five folds of", "`compare`", "the script", "times as fast"
        yield (
            "3 of `words.penalty` on mood",
            *against_a_script(watch, mood, "default", "words.penalty", penalties, 4),
        )
        yield (
            "20 learners over a transformer on founders",
            *against_a_script(watch, founders, "learner.toml", "head.alpha", alphas, 4),
        )

    def past(self) -> Iterator[Row]:
        watch, runs = self._watch("past"), Path(__file__).parent.parent / "examples" / "drift.toml"
        yield "a stage that reads its past vectors; users x rounds", "`replay`"
        for shape in ("100x200", "100x2000"):
            yield (
                shape.replace("x", " x "),
                watch.call(f"api.replay({str(self._dealt(shape))!r}, {str(runs)!r})"),
            )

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
            return median_low(watch.process(sys.executable, *arguments) for _ in range(STARTS))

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

    def small(self) -> Iterator[Row]:
        yield from self._commands("startups", *(self._split("startups", s) for s in SPLITS))

    def mood(self) -> Iterator[Row]:
        yield from self._commands("mood", *(self._split("mood", split) for split in SPLITS))

    def presets(self) -> Iterator[Row]:
        watch = self._watch("presets")
        train, test = (self._split("startups", split) for split in SPLITS)

        def sample(*options: str) -> Timing:
            with watch.serving(self._split("mood", "test")):
                return watch.bot("run", "--max-rounds", SAMPLE_ROUNDS, *options)

        sampled = f"`run` on a sample of mood: {SAMPLE_ROUNDS} rounds"
        yield "startups", "`train`", "`run`", "`api.replay`", "`explain`", sampled
        for preset in ("default", "uned", "baselines", "strong", "uc3m"):
            timings = [watch.bot("train", train, "--runs", preset)]
            with watch.serving(test):
                timings.append(watch.bot("run"))
            timings.append(watch.call(f"api.replay({str(test)!r})"))
            timings.append(watch.bot("explain", _busiest(watch.folder / "campaign.db")))
            yield f"`{preset}`", *timings, sample()
        described = "condition.description=depression, anxiety, loneliness"
        untrained = sample("--runs", "zero-shot", "--set", described)
        yield "`zero-shot`", "", "", "", "", untrained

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

    def threads(self) -> Iterator[Row]:
        corpus = self._dealt("threads")
        yield from self._commands("threads", corpus, corpus, "discussions")

    def tenfold(self) -> Iterator[Row]:
        yield from self._commands("tenfold", *(self._dealt("tenfold", split) for split in SPLITS))

    def _commands(
        self, name: str, train: Path, test: Path, feed: str = "writings"
    ) -> Iterator[Row]:
        watch = self._watch(name)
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
        with watch.serving(test, feed):
            floor = watch.yardstick("floor", feed)
        with watch.serving(test, feed):
            checked, played = watch.bot("check"), watch.bot("run")
        with watch.serving(test, feed):
            called = watch.call("api.run()")
        serving = f"{reading}; from erisk_bot.mock.server import MockServer"
        yield (
            "`serve`, until ready",
            watch.served,
            watch.call(f"MockServer({corpus}.users)", serving),
        )
        yield "`check`", checked, ""
        yield "`run`", played, called
        yield "the floor", floor, ""
        yield both("status")
        yield both("evaluate", test)
        title, *timings = both("report", test)
        yield f"{title} ({(watch.folder / 'report.html').stat().st_size / 1e6:.1f} MB)", *timings
        yield both("explain", _busiest(watch.folder / "campaign.db"))
        yield both("export", "answers.parquet")

    def _split(self, name: str, split: str) -> Path:
        return self.data / "corpora" / name / f"{split}.zip"

    def _models(self, name: str, preset: str = "default") -> Path:
        if not ((models := self.work / f"{preset}-{name}") / "current").exists():
            corpus = self._split(name, "train")
            self._setup.bot("train", corpus, "--runs", preset, "--models", models)
        return models

    def _dealt(self, shape: str, split: str = "test") -> Path:
        if not ((folder := self.work / f"{shape}-{split}") / "risk_golden_truth.txt").exists():
            self._setup.module("inputs", shape, self._split("mood", split), folder)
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
    if unknown := set(parts or ()) - set(PARTS):
        raise typer.BadParameter(f"no part is named {min(unknown)}")
    for part in parts or PARTS:
        for number, row in enumerate(getattr(bench, part)()):
            print(f"| {' | '.join(map(str, row))} |", flush=True)
            if number == 0:
                print("|---" + "|--:" * (len(row) - 1) + "|")
        print()


def _query(journal: Path, statement: str) -> list[tuple[float, ...]]:
    with closing(sqlite3.connect(journal)) as db:
        return db.execute(statement).fetchall()


def _answers(journal: Path) -> str:
    """A digest, made row by row: every later child would inherit this process's peak memory."""
    digest = hashlib.sha256()
    with closing(sqlite3.connect(journal)) as db:
        for row in db.execute("SELECT decisions, scores FROM answers ORDER BY round, run"):
            digest.update(b"".join(row))
    return digest.hexdigest()


def _busiest(journal: Path) -> object:
    return _query(journal, "SELECT nick FROM writings ORDER BY round DESC LIMIT 1")[0][0]


def _pace(journal: Path) -> str:
    times = [at for (at,) in _query(journal, "SELECT received_at FROM rounds ORDER BY number")]
    gaps, size = [b - a for a, b in pairwise(times)], len(times) // 4
    return ", ".join(f"{1000 * median(gaps[n * size :][:size]):.1f}" for n in range(4))


if __name__ == "__main__":
    typer.run(main)
