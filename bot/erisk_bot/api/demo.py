"""Train, serve, run and evaluate in one go, inside one folder and whatever the environment says."""

import shutil
from pathlib import Path
from typing import Any, Literal

import structlog

from erisk_bot import logs
from erisk_bot.api.playing import run
from erisk_bot.api.results import evaluate
from erisk_bot.api.sources import corpus_of
from erisk_bot.api.training import train
from erisk_bot.conventions import JOURNAL, MODELS, Exit
from erisk_bot.corpus.exporting import write_corpus
from erisk_bot.journal import files
from erisk_bot.journal.lock import locked
from erisk_bot.mock.behaviour import Behaviour
from erisk_bot.mock.server import MockServer
from erisk_bot.settings import MOST_RUNS, Settings
from erisk_bot.synthetic import synthetic_corpus, synthetic_threads
from erisk_runs import InputError
from erisk_runs.core.runs import Runs

SPLITS: tuple[Literal["train", "test"], ...] = ("train", "test")
MARKER = ".erisk-demo"
TOKEN = "demo-token"

log = structlog.get_logger()


@logs.configured
def demo(corpora: Path | None, chosen: Runs, folder: Path) -> dict[str, Any] | None:
    """The official metrics, or None if the campaign was stopped."""
    if (count := len(chosen.runs)) > MOST_RUNS:
        raise InputError(f"a campaign has at most {MOST_RUNS} runs, and these are {count}")
    splits = [_split(corpora, name) for name in SPLITS] if corpora else []
    _empty(folder)
    if not splits:
        log.info("writing a small synthetic corpus; its scores say nothing about real users")
        splits = [folder / split for split in SPLITS]
        for split in SPLITS:
            write_corpus(synthetic_corpus(split), folder / split)
            write_corpus(synthetic_threads(split), folder / "threads" / split)
    test = corpus_of(splits[1])
    users = test.labelled()
    models, journal = folder / MODELS, folder / JOURNAL
    train(splits[0], chosen, models)
    feed = "discussions" if any(w.thread for u in users for w in u.writings[:1]) else "writings"
    with MockServer(users, Behaviour(runs=count, token=TOKEN)) as server:
        settings = Settings.only(
            url=server.url, token=TOKEN, feed=feed, runs=count, backoff_seconds=0.05
        )
        if run(None, models, journal, settings) is not Exit.FINISHED:
            return None
    return evaluate(test.truth, journal)


def _split(corpora: Path, name: str) -> Path:
    found = [path for path in sorted(corpora.glob("*")) if path.stem.lower() == name]
    if not found:
        raise InputError(f"{corpora} has no '{name}' folder, {name}.zip or {name} table")
    return found[0]


def _empty(folder: Path) -> None:
    """Remove what an earlier demo trained and played. Nobody else's folder is touched."""
    if folder.exists() and any(folder.iterdir()) and not (folder / MARKER).exists():
        raise InputError(f"{folder} is not a demo's folder; name an empty one with --folder")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARKER).touch()
    with locked(folder / JOURNAL):
        shutil.rmtree(folder / MODELS, ignore_errors=True)
        files.delete(folder / JOURNAL)
