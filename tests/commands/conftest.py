import json
import os
import signal
import sys
from typing import NamedTuple

import pytest

from erisk_bot.api.sources import corpus_of
from erisk_bot.cli import main
from erisk_bot.corpus import export
from erisk_bot.mock.behaviour import Behaviour
from erisk_bot.mock.server import MockServer
from tests.runs.support import write_tokenizer
from tests.support import TOKEN, make_users, write_runs

FILES = {
    "gloom.py": """
def score(writings, word="gloom"):
    return [w.text.count(word) for w in writings]
""",
    "gloom.toml": """
[stage.count]
kind = "gloom.py:score"

[[run]]
name = "gloom"
scorer = "count"
policy = { kind = "threshold", threshold = 2 }
""",
    "words.toml": """
[[run]]
name = "words"
scorer = { kind = "words", tokens = { kind = "tokens", model = "tiny" } }
policy = { kind = "window", size = 3 }
""",
}


class Ended(NamedTuple):
    code: int
    out: str
    err: str


class Commands:
    """The command line, in this process."""

    def __init__(self, monkeypatch, capsys):
        self.monkeypatch, self.capsys = monkeypatch, capsys

    def __call__(self, line, code=0):
        self.monkeypatch.setattr(sys, "argv", ["erisk-bot", *line.split()])
        with pytest.raises(SystemExit) as leaving:
            main()
        ended = Ended(leaving.value.code, *self.capsys.readouterr())
        assert ended.code == code, ended.err
        return ended

    def json(self, line):
        return json.loads(self(f"{line} --json").out)

    def refusal(self, line):
        """The one line of a command that ends on bad input."""
        err = self(line, code=2).err
        (message,) = [text for text in err.splitlines() if not text.startswith("{")]
        assert message.startswith("error: ")
        return message


@pytest.fixture(autouse=True)
def own_process(tmp_path, monkeypatch):
    """A test meets none of the developer's settings, and what a command changes is put back."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(os, "environ", {k: v for k, v in os.environ.items() if k[:6] != "ERISK_"})
    monkeypatch.setattr(signal, "signal", lambda *_: None)


@pytest.fixture
def users():
    return make_users(12, seed=1)


@pytest.fixture
def cli(tmp_path, users, monkeypatch, capsys):
    """Commands, in a project with two corpora, a truth file and three runs files."""
    export(corpus_of(make_users(12)), tmp_path / "train.jsonl")
    export(corpus_of(users), tmp_path / "test.jsonl")
    (tmp_path / "truth.txt").write_text("".join(f"{u.nick} {u.label}\n" for u in users))
    write_runs(tmp_path)
    write_tokenizer(tmp_path / "tiny")
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    return Commands(monkeypatch, capsys)


@pytest.fixture
def server(users, tmp_path):
    """A mock for one run, which the project's `.env` leads to."""
    with MockServer(users, Behaviour(runs=1, token=TOKEN), keep=True) as server:
        values = {"URL": server.url, "TOKEN": TOKEN, "RUNS": 1, "BACKOFF_SECONDS": 0.001}
        (tmp_path / ".env").write_text("".join(f"ERISK_{k}={v}\n" for k, v in values.items()))
        yield server
