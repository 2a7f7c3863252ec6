"""Train, replay and rehearse from Python. The same lines work in a notebook."""

from pathlib import Path
from tempfile import TemporaryDirectory

from erisk_bot import api
from erisk_bot.mock.behaviour import Behaviour
from erisk_bot.mock.server import MockServer
from erisk_bot.settings import Settings
from erisk_bot.synthetic import synthetic_corpus
from erisk_runs.runs_file import build_runs


def score(writings):
    return [w.content.lower().count("sleep") for w in writings]


def rehearse(folder):
    train, test = synthetic_corpus("train"), synthetic_corpus("test")
    runs = build_runs({"run": [{"name": "sleep", "scorer": score, "policy": "window"}]})
    models, journal = folder / "models", folder / "rehearsal.db"

    api.train(train, runs, models)
    replayed = api.replay(test, models=models, journal=folder / "replay.db")
    with MockServer(test, Behaviour(runs=1)) as server:
        settings = Settings.only(url=server.url, token="any-token", runs=1, backoff_seconds=0.01)
        api.run(models=models, journal=journal, settings=settings)
    return replayed, api.evaluate({user.nick: user.label for user in test}, journal)


if __name__ == "__main__":  # the models import this file again, to find `score`
    with TemporaryDirectory() as folder:
        for results in rehearse(Path(folder)):
            print(f"F1 {results['runs'][0]['f1']:.3f}")
