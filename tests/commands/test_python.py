"""The Python interface takes what people pass, and plays only what was trained."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from erisk_bot import api
from erisk_bot.mock.behaviour import Behaviour
from erisk_bot.mock.server import MockServer
from erisk_runs import InputError
from tests.processes import restart
from tests.support import TOKEN, make_users


def count(writings):
    return [w.text.count("gloom") for w in writings]


class Fitted:
    def fit(self, users):
        raise AssertionError("it is fitted already")

    def score(self, writings):
        return count(writings)


@pytest.mark.parametrize("scorer", [count, Fitted(), Fitted().score])
def test_a_dict_of_runs_with_any_kind_of_scorer(cli, scorer):
    runs = {
        "run": [
            {"name": "gloom", "scorer": scorer, "policy": {"kind": "threshold", "threshold": 2}}
        ]
    }
    expected = cli.json("replay test.jsonl --runs gloom.toml")
    assert api.replay("test.jsonl", runs) == expected
    assert api.train(["train.jsonl"], runs, None).tables["runs, on held-out users"][0]["f1"] > 0.5
    [tuned] = api.tune("train.jsonl", scorer=scorer, metrics="f1", policies="threshold")
    assert tuned["f1"] > 0.5
    [table] = tomllib.loads(Path("tuned.toml").read_text())["stage"].values()
    assert table["kind"].endswith(":count" if scorer is count else "my_model.py:score")


def test_truth_columns_and_seed_are_keywords(cli, users):
    rows = [f"{u.nick},{w.text}" for u in users for w in u.writings]
    Path("rows.csv").write_text("\n".join(["who,text", *rows]), encoding="utf-8")
    reading = {"truth": {u.nick: u.label for u in users}, "columns": {"nick": "who"}}
    api.train("rows.csv", "words.toml", seed=7, **reading)
    assert "seed = 7" in next(Path("models").glob("*/runs.toml")).read_text()
    assert api.replay("rows.csv", **reading) == api.replay("test.jsonl")


def test_runs_of_a_wrong_type_are_named(cli):
    with pytest.raises(InputError, match="a path or a dict, not a function"):
        api.replay("test.jsonl", count)


def test_importing_configures_no_logging():
    script = (
        "import structlog, erisk_bot.api, erisk_bot.posts; assert not structlog.is_configured()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_edited_code_is_refused_wherever_its_models_are_loaded(cli, monkeypatch):
    cli("train train.jsonl --runs gloom.toml")
    cli("replay test.jsonl")
    cli("tune test.jsonl")
    Path("gloom.py").write_text(Path("gloom.py").read_text().replace("[w.text", "[100 * w.text"))
    restart()
    with MockServer(make_users(), Behaviour(runs=1)) as server:
        for name, value in {"URL": server.url, "TOKEN": TOKEN, "RUNS": "1"}.items():
            monkeypatch.setenv(f"ERISK_{name}", value)
        for line in (
            "explain subject00 --journal replay.db",
            "replay test.jsonl",
            "replay test.jsonl --runs tuned.toml",
            "tune train.jsonl",
            "check --offline",
            "check",
        ):
            assert "Train again, or pass --accept-changes" in cli.refusal(line)
            cli(f"{line} --accept-changes")
        assert "Train again" in cli.refusal("run")
        assert api.run(accept_changes=True, max_rounds=2) == 3
        cli("run")  # the journal has recorded it
    cli("explain subject00")
    cli("train train.jsonl --runs tuned.toml")
    cli("replay test.jsonl")
