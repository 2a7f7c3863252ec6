"""Small corpora, runs and settings for tests that play campaigns."""

import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import orjson

from erisk_bot import api
from erisk_bot.conventions import Exit
from erisk_bot.journal.reader import JournalReader
from erisk_bot.settings import Settings
from erisk_runs import InputError, Message, Thread, User, Writing

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
TOKEN = "s3cret+Token/42"
WORDS = ["gloom", "tea", "rain", "bus", "chess", "señal", "lamp", "🙂"]

# Every writing moves every score, so an answer that is misfiled or computed twice shows.
SCORER = """
import os

def score(writings, states):
    if os.path.exists("broken"):
        raise RuntimeError(f"cannot take {writings[0].text}")
    for writing, state in zip(writings, states):
        state["sum"] = state.get("sum", 0) + len(writing.text) / 1000 + 0.001
    return [w.text.count("gloom") + s["sum"] for w, s in zip(writings, states)]
"""
POLICIES = [
    '{ kind = "window", size = 3, threshold = 1.0 }',
    '{ kind = "threshold", threshold = 2.0, wait = 2 }',
    '{ kind = "accumulate", drift = 0.5, threshold = 3.0 }',
    '{ kind = "relative", threshold = 1.5 }',
    '{ kind = "average", alpha = 0.3, threshold = 1.0 }',
]


def write_runs(folder, count=5, scorer=SCORER):
    (folder / "model.py").write_text(scorer, encoding="utf-8")
    tables = (
        f'[[run]]\nname = "r{n}"\nscorer = "model.py:score"\npolicy = {policy}\n'
        for n, policy in enumerate(POLICIES[:count])
    )
    (folder / "runs.toml").write_text("\n".join(tables))
    return folder / "runs.toml"


def make_users(count=8, rounds=6, threads=False, seed=0):
    """A third are positive, and use the word "gloom" more. The first writes in every round."""
    draw, users = random.Random(seed), []
    for place in range(count):
        nick, label = f"subject{place:02}", int(place % 3 == 0)
        writings = []
        for number in range(rounds if place == 0 else draw.randint(rounds // 2, rounds)):
            words = draw.choices(WORDS, [5 if label else 0.3, *[1] * 7], k=draw.randint(2, 6))
            text, date = " ".join(words), datetime(2020, 1, 1, tzinfo=UTC) + timedelta(number)
            opening = Message(f"s{number}", "other", None, date, "gloom gloom gloom", False)
            thread = Thread("Hello", (opening, Message("c", nick, f"s{number}", date, text, True)))
            plain = Writing(nick, number, date, "", text)
            writings.append(Writing.from_thread(nick, number, thread) if threads else plain)
        users.append(User(nick, label, tuple(writings)))
    return users


def settings_for(server, **changes):
    values = {"url": server.url, "token": TOKEN, "runs": server.behaviour.runs}
    return Settings.only(**values | {"backoff_seconds": 0.002} | changes)


def stored_by(server):
    return {key: orjson.loads(body) for key, body in server.campaign.stored.items()}


def answers_in(path):
    """A journal's answers in the form of `stored_by`."""
    with JournalReader.open(path) as journal:
        return {
            (number, run): [
                {"nick": nick, "decision": int(decision), "score": float(score)}
                for nick, decision, score in zip(answers.nicks, decisions, scores, strict=True)
            ]
            for number, answers in journal.answers()
            for run, (decisions, scores) in enumerate(
                zip(answers.decisions, answers.scores, strict=True)
            )
        }


def events_in(path, *kinds):
    with JournalReader.open(path) as journal:
        return journal.events(*kinds)


def start_bot(*arguments, server=None, cwd=None, env=None, **options):
    """The real command, in a process of its own."""
    variables = {k: v for k, v in os.environ.items() if not k.startswith("ERISK_")}
    if server:
        variables |= {"ERISK_URL": server.url, "ERISK_TOKEN": TOKEN}
        variables |= {"ERISK_RUNS": str(server.behaviour.runs), "ERISK_BACKOFF_SECONDS": "0.005"}
    return subprocess.Popen(
        [sys.executable, "-m", "erisk_bot", *map(str, arguments)],
        cwd=cwd,
        env=variables | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        **options,
    )


def finish(process):
    """The exit code, standard output and standard error."""
    try:
        out, err = process.communicate(timeout=240)
    finally:
        process.kill()
    return process.returncode, out, err


def bot(*arguments, **options):
    return finish(start_bot(*arguments, **options))


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)


@contextmanager
def playing(runs, settings, **options):
    with ThreadPoolExecutor() as pool:
        ending = pool.submit(api.run, runs, settings=settings, max_seconds=120, **options)
        yield
        assert ending.result() is Exit.FINISHED


def status(fact, before):
    try:
        return api.status()[fact]
    except InputError:  # the journal is not there yet
        return before


def alarms():
    return " ".join(status("alarms", []))
