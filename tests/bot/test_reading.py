"""Reading a journal changes nothing, a damaged one is named, and none holds the token."""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import pytest

from erisk_bot import api
from erisk_bot.campaign.launch import launch
from erisk_bot.campaign.options import Options
from erisk_bot.conventions import Exit
from erisk_bot.journal import database, read_users
from erisk_bot.mock.behaviour import Behaviour
from erisk_bot.mock.server import MockServer
from erisk_runs import InputError
from tests.support import TOKEN, answers_in, events_in, make_users, settings_for, write_runs

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions and cp")

READERS = {
    "status": api.status,
    "evaluate": lambda journal: api.evaluate(make_users(), journal),
    "report": lambda journal: api.report(None, journal, with_writings=True),
    "export": lambda journal: api.export("answers.csv", journal),
    "explain": lambda journal: api.explain("subject00", journal=journal),
    "corpus": read_users,
}
ENDINGS = {
    "stopped": [""],
    "killed": ["", "-wal", "-shm", ".lock"],
    "copied without its index": ["", "-wal"],
    "copied alone": [""],
    "killed in a commit on a network": ["", "-journal"],
}
AS_NOBODY = """
import os, sys
from pathlib import Path
from erisk_bot.journal.reader import JournalReader
from erisk_bot.journal.status import read_status

def read(path):
    with JournalReader.open(Path(path)) as journal:
        return read_status(Path(path))["round"], len(journal.users())

read(sys.argv[1])  # so that all is imported, from wherever nobody else may look
if os.getuid() == 0:
    os.setuid(65534)
print(*{read(path) for path in sys.argv[1:]})
"""


@pytest.fixture(scope="module")
def journals():
    """A journal of three rounds, left in each way, in folders that anybody may read."""
    with tempfile.TemporaryDirectory() as top, pytest.MonkeyPatch.context() as patch:
        top = Path(top)
        top.chmod(0o755)
        patch.setattr(database, "is_local", lambda path: True)
        runs, source = write_runs(top), top / "source" / "campaign.db"

        def leave(way):
            (top / way).mkdir(0o755, exist_ok=True)
            for ending in ENDINGS[way]:
                # In another process, as closing a file here would drop SQLite's locks on it.
                subprocess.run(["cp", f"{source}{ending}", top / way], check=True)

        def kill(step):
            if step == "polled" and server.campaign.number == 3:
                leave("killed")
                leave("copied without its index")

        with MockServer(make_users()) as server:
            launch(settings_for(server), source, runs, None, Options(max_rounds=3), kill)
        leave("stopped")
        with closing(sqlite3.connect(source)) as db:
            db.execute("PRAGMA cache_size = 1")
            db.execute("UPDATE writings SET text = zeroblob(99999)")
            leave("killed in a commit on a network")
            db.rollback()
            db.execute("PRAGMA journal_mode = WAL")
        leave("copied alone")
        yield {way: top / way / "campaign.db" for way in ENDINGS}


def contents(folder):
    return {file.name: (file.read_bytes(), file.stat().st_mtime_ns) for file in folder.iterdir()}


@pytest.mark.parametrize("way", ENDINGS)
def test_reading_leaves_the_journal_and_its_folder_as_they_were(way, journals):
    before = contents(journals[way].parent)
    for name, read in READERS.items():
        if name != "report" or way == "killed":  # it is slow
            read(journals[way])
    assert answers_in(journals[way]) == answers_in(journals["stopped"])
    assert read_users(journals[way]) == read_users(journals["stopped"])
    assert contents(journals[way].parent) == before


def test_reading_needs_no_right_to_write(journals):
    for journal in journals.values():
        for file in journal.parent.iterdir():
            file.chmod(0o444)
        journal.parent.chmod(0o555)
    env = {name: value for name, value in os.environ.items() if name != "TMPDIR"}
    command = [sys.executable, "-c", AS_NOBODY, *journals.values()]
    assert subprocess.check_output(command, env=env, text=True) == "(2, 8)\n"


ANSWERS = ["evaluate", "report", "export", "explain"]


@pytest.mark.parametrize(
    ("damage", "readers"),
    [
        ("UPDATE answers SET scores = substr(scores, 1, 11) WHERE round = 1", ANSWERS),
        ("UPDATE answers SET scores = substr(scores, 1, 16) WHERE round = 2", ANSWERS),
        ("UPDATE answers SET decisions = x'' WHERE round = 1", ANSWERS),
        ("DELETE FROM answers WHERE round = 1 AND run = 4", ANSWERS),
        ("DELETE FROM answers WHERE round = 2", ANSWERS),
        ("DELETE FROM users WHERE place = 3", ANSWERS),
        ("UPDATE facts SET value = '{\"ru' WHERE name = 'entry'", ["status", *ANSWERS]),
        ("UPDATE facts SET value = '[]' WHERE name = 'entry'", ["status", *ANSWERS]),
        ("UPDATE events SET detail = '{'", ["report"]),
        ("UPDATE writings SET date = 'private'", ["corpus", "explain"]),
        ("UPDATE writings SET thread = '{\"private'", ["corpus", "explain"]),
        ("UPDATE writings SET text = 'private' || CAST(x'ff' AS TEXT)", ["corpus", "explain"]),
        ("DROP TABLE rounds", READERS),
        ("DELETE FROM alembic_version", READERS),
    ],
)
def test_a_damaged_record_is_named_and_not_quoted(damage, readers, journals):
    journal = journals["stopped"].parents[1] / "source" / "damaged.db"
    shutil.copyfile(journals["stopped"], journal)
    with closing(sqlite3.connect(journal)) as db, db:
        db.execute(damage)
    for name in readers:
        with pytest.raises(InputError, match=r"damaged\.db is damaged") as refusal:
            READERS[name](journal)
        assert "private" not in str(refusal.value)
    assert not Path("answers.csv").exists()


@pytest.mark.parametrize("filler", [b"", b"\xff"])
def test_a_journal_with_lost_or_bad_pages_is_named(filler, journals, journal):
    whole = journals["stopped"].read_bytes()
    journal.write_bytes(whole[:12288] + filler * (len(whole) - 12288))
    for read in READERS.values():
        with pytest.raises(InputError, match="is damaged"):
            read(journal)


def test_a_resume_from_damaged_states_sends_nothing(users, runs, journal):
    with MockServer(users, keep=True) as server:
        api.run(runs, settings=settings_for(server), max_rounds=1)
        with closing(sqlite3.connect(journal)) as db, db:
            db.execute("UPDATE active SET states = substr(states, 1, 9)")
        with pytest.raises(InputError, match="is damaged"):
            api.run(settings=settings_for(server))
    assert len(server.campaign.stored) == 5


def test_a_token_among_a_teams_settings_is_not_recorded(users, journal):
    Path("model.py").write_text("def score(writings, a, b=''): return [len(b)] * len(writings)")
    Path("runs.toml").write_text(
        '[stage.own]\nkind = "model.py:score"\n'
        f'a = {{ "{TOKEN}" = ["x{quote(TOKEN, safe="")}"] }}\n'
        '[[run]]\nname = "r"\nscorer = "own"\npolicy = { kind = "threshold", threshold = 1 }'
    )
    overrides = {"own.b": f"/{TOKEN}"}
    with MockServer(users, Behaviour(runs=1)) as server:
        api.run("runs.toml", settings=settings_for(server), overrides=overrides, max_rounds=2)
        assert api.run(settings=settings_for(server)) is Exit.FINISHED
    assert answers_in(journal)[5, 0][0]["score"] == len(TOKEN) + 1
    assert events_in(journal, "change") == []
    Path(".env").write_text(f"ERISK_TOKEN={TOKEN}")
    api.replay(users, "runs.toml", overrides=overrides)
    Path(".env").unlink()
    api.report(None, [journal, "replay.db"])
    for file in journal, Path("replay.db"), Path("report.html"):
        assert b"s3cret" not in file.read_bytes()
