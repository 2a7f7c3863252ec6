import asyncio
import re
import runpy
import shutil
import sys
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from erisk_bot import api
from erisk_bot.conventions import Exit
from erisk_bot.journal.reader import JournalReader
from erisk_bot.mock.behaviour import Behaviour
from erisk_bot.mock.server import MockServer
from erisk_bot.settings import Settings
from erisk_runs import Message, Thread, User, Writing
from erisk_runs.checks import check_runs
from erisk_runs.runs_file import read_runs
from erisk_runs.runs_file.models import load_models
from tests.own.support import EXAMPLES, play, user, write
from tests.support import bot, finish, make_users, start_bot, wait_until
from tests.tiny_models import tiny_sentence_transformer

TIRED, WELL = "I lay awake and cannot sleep", "We baked bread"


def threaded(nick, number, text):
    """A tired user writes at night, and gets a worried reply."""
    date = datetime(2020, 1, 1 + number, 3 if text == TIRED else 15, tzinfo=UTC)
    post = Message(f"{nick}{number}", nick, None, date, text, is_target=True)
    answer = "Are you OK?" if text == TIRED else "Nice"
    reply = Message(f"{nick}{number}r", "friend", post.id, date, answer, is_target=False)
    return Writing.from_thread(nick, number, Thread("", (post, reply)))


HISTORIES = {
    "a": [TIRED, WELL, TIRED, TIRED],
    "b": [WELL, WELL, WELL, WELL],
    "c": [TIRED, TIRED, TIRED],
    "d": [WELL, WELL],
}
USERS = [
    User(nick, int(TIRED in texts), tuple(threaded(nick, n, t) for n, t in enumerate(texts)))
    for nick, texts in HISTORIES.items()
]
RANKS = {  # of user "a", round by round
    "keywords": [1 / 3, 1 / 3, 2 / 3, 2 / 3],
    "night_share": [1, 1 / 2, 2 / 3, 3 / 4],
    "rumination": [0, 0, 0, 1],
    "concern": [0.9, 0.8, 1.7, 2.6],
    "strikes": [1, 1, 2, 3],
    "elsewhere": [1, 0, 0, 1],
    "concurrent_calls": [0.2, 0.2, 0.4, 0.6],
    "llm": [0.75 / 3, 1 / 3, 1.75 / 3, 1.75 / 3],
}


@pytest.fixture
def example(request):
    """The example's runs file, with the tests' own server, model and Python in it."""
    shutil.copytree(EXAMPLES, "examples")
    path = Path("examples", f"{request.param}.toml")
    text = path.read_text().replace('"python3"', f"'{sys.executable}'")
    if request.param == "llm":
        text = text.replace("http://127.0.0.1:8000/v1", request.getfixturevalue("chat").url)
    if request.param == "hugging_face":
        text = re.sub('distilbert/[^"]+', request.getfixturevalue("classifier").as_posix(), text)
    if request.param == "context":
        tiny = tiny_sentence_transformer(Path("tiny").resolve(), {*TIRED.split(), *WELL.split()})
        text = text.replace(
            '"transformer"', f'"transformer"\nint8 = false\nmodel = "{tiny.as_posix()}"'
        )
    path.write_text(text)
    return path


def answers(journal):
    with JournalReader.open(Path(journal)) as reader:
        return [(a.nicks, a.decisions.tolist(), a.scores.tolist()) for _, a in reader.answers()]


def campaign(users, feed, runs=None, count=1):
    """Play a campaign that is stopped after its second round."""
    with MockServer(users, Behaviour(runs=count)) as server:
        settings = Settings.only(
            url=server.url, token="token", runs=count, feed=feed, backoff_seconds=0.001
        )
        assert api.run(runs, settings=settings, max_rounds=2) is Exit.STOPPED
        assert api.run(settings=settings) is Exit.FINISHED
    return answers("campaign.db")


@pytest.mark.parametrize("example", RANKS, indirect=True)
def test_an_example_gives_the_right_scores(example):
    ranks = [scores[0] for scores in play(read_runs(example), USERS)]
    assert ranks == pytest.approx(RANKS[example.stem])


@pytest.mark.parametrize("example", sorted(p.stem for p in EXAMPLES.glob("*.toml")), indirect=True)
def test_an_example_passes_the_checks_and_resumes_as_it_replays(example, monkeypatch):
    api.train(USERS, example)
    with closing(load_models(Path("models"))) as runs:
        assert check_runs(runs) == []
    monkeypatch.setenv("ERISK_CACHE", "for-the-replay")
    api.replay(USERS)
    monkeypatch.setenv("ERISK_CACHE", "for-the-campaign")
    assert campaign(USERS, "discussions", count=len(runs.runs)) == answers("replay.db")
    assert len(answers("replay.db")) == 4


@pytest.mark.parametrize("example", ["bag_of_words"], indirect=True)
def test_the_fitted_example_learns(example):
    api.train(USERS, example)
    [run] = api.replay([user("e", *[TIRED] * 4, label=1), user("f", *[WELL] * 4)])["runs"]
    assert run["f1"] == 1


def test_a_whole_run_in_ten_lines():
    write(
        "runs.toml",
        """
        [[run]]
        name = "keywords"
        scorer = "my_model.py:score"
        policy = { kind = "window", size = 3, threshold = 0.5 }
        """,
    )
    write(
        "my_model.py",
        'def score(writings):\n return [float("hopeless" in w.text) for w in writings]',
    )
    users = [user("a", "hopeless", "ok", "hopeless", label=1), user("b", "ok", "hopeless", "ok")]
    [run] = api.replay(users, "runs.toml")["runs"]
    assert (run["name"], run["f1"], run["latency"]) == ("keywords", 1, 3)
    assert campaign(users, "writings", "runs.toml") == answers("replay.db")


def test_the_script_runs(capsys):
    runpy.run_path(str(EXAMPLES / "rehearse.py"), run_name="__main__")
    replayed, rehearsed = re.findall(r"^F1 (.+)", capsys.readouterr().out, re.MULTILINE)
    assert float(replayed) == float(rehearsed) > 0.5


@pytest.mark.parametrize("example", ["concurrent_calls"], indirect=True)
def test_the_same_steps_work_in_a_notebook(example, monkeypatch, tmp_path):
    notebook = type(sys)("__main__")
    monkeypatch.setitem(sys.modules, "__main__", notebook)
    exec((EXAMPLES / "rehearse.py").read_text().partition("if __name__")[0], vars(notebook))

    async def cell():
        return notebook.rehearse(tmp_path), play(read_runs(example), USERS)

    (replayed, rehearsed), played = asyncio.run(cell())
    assert replayed == rehearsed
    assert replayed["runs"][0]["f1"] > 0.5
    assert played[-1][0] == pytest.approx(0.6)


@pytest.mark.parametrize("example", ["heads", "drift"], indirect=True)
def test_stages_that_draw_on_others_resume_after_a_kill_with_the_same_answers(example):
    users = make_users(12, rounds=40)
    api.train(users, example)
    api.replay(users)
    with MockServer(users, Behaviour(runs=1, advance="lag", lag_seconds=0.01)) as server:
        first = start_bot("run", server=server)
        wait_until(lambda: server.campaign.number >= 3)
        first.kill()
        finish(first)
        assert not server.campaign.finished
        assert bot("run", server=server)[0] == 0
    assert answers("campaign.db") == answers("replay.db")
