"""`compare` beside the same work scripted with `train` and `replay`."""

import sys
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from statistics import mean

from benchmarks.stopwatch import Stopwatch

FOLDS = 5
LEARNER = """
[stage.vectors]
kind = "transformer"
cache = true

[stage.profile]
kind = "profile"
of = "vectors"
pool = "decay"

[stage.head]
kind = "learner"
features = ["profile"]

[[run]]
name = "head"
scorer = "head"
"""


def split(corpus: Path, folder: Path) -> None:
    """The folds of `compare`, as files."""
    from erisk_bot.corpus import Corpus, export, read_corpus
    from erisk_runs.fitting.compare import at_random

    users = read_corpus(corpus).labelled()
    for number, held in enumerate(at_random(users, FOLDS, 1, 0)[0]):
        for name, side in (("seen", ~held), ("held", held)):
            chosen = [user for user, taken in zip(users, side, strict=True) if taken]
            export(Corpus("", chosen, {}), folder / f"{name}-{number}.jsonl")


def against_a_script(
    watch: Stopwatch, corpus: Path, runs: str, setting: str, values: Sequence[float], timed: int
) -> tuple[str, ...]:
    """The script's first pair fills its cache. So many more are `timed`, to stand for the rest."""
    watch.module("comparing", corpus, watch.folder)
    vary = f"{setting}={','.join(map(str, values))}"
    ours = watch.bot("compare", corpus, "--runs", runs, "--vary", vary, "--folds", FOLDS)
    pairs = list(product(values, range(FOLDS)))
    seconds = []
    for number, (value, fold) in enumerate(pairs[: 1 + timed]):
        train = "train", f"seen-{fold}.jsonl", "--runs", runs, "--set", f"{setting}={value}"
        seconds.append(watch.bot(*train, cached=number > 0).seconds)
        seconds[-1] += watch.bot("replay", f"held-{fold}.jsonl", cached=True).seconds
    script = seconds[0] + mean(seconds[1:]) * (len(pairs) - 1)
    return str(ours), f"{script:,.0f} s", f"{script / ours.seconds:.1f}"


if __name__ == "__main__":  # in a process of its own, to keep the benchmark's memory small
    split(*map(Path, sys.argv[1:]))
