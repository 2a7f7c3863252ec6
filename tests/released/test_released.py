"""What the release 5eb079d stored still opens.

With that code, 5eb079d.zip was made by training its runs.toml on `make_users(18, seed=1)`, then
replaying `make_users()`, then playing three rounds of them against the mock.
"""

import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from erisk_bot import api
from erisk_bot.conventions import Exit
from erisk_bot.journal.reader import JournalReader
from erisk_bot.mock.behaviour import Behaviour
from erisk_bot.mock.server import MockServer
from erisk_runs.runs_file import read_runs
from tests.support import events_in, make_users, settings_for

USERS = make_users()


@pytest.fixture(autouse=True)
def unpacked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with zipfile.ZipFile(Path(__file__).with_name("5eb079d.zip")) as stored:
        stored.extractall()


def assert_same_answers(path):
    with JournalReader.open(Path(path)) as new, JournalReader.open(Path("replay.db")) as old:
        pairs = list(zip(new.answers(), old.answers(), strict=True))
    assert len(pairs) == 6
    for (_, found), (_, expected) in pairs:
        assert found.decisions.tolist() == expected.decisions.tolist()
        np.testing.assert_allclose(found.scores, expected.scores, atol=0.02)  # of 8-bit kernels


def test_its_models_give_its_answers():
    api.replay(USERS, journal="again.db")
    assert_same_answers("again.db")


def test_its_campaign_resumes_with_no_change_to_accept():
    rest = [replace(user, writings=user.writings[3:]) for user in USERS]
    with MockServer(rest, Behaviour(first_round=3)) as server:
        server.campaign._known.update(user.nick for user in USERS)
        assert api.run(settings=settings_for(server), accept_server=True) is Exit.FINISHED
    assert events_in(Path("campaign.db"), "change") == []
    assert_same_answers("campaign.db")


def test_its_journal_is_read_without_being_migrated():
    before = Path("campaign.db").read_bytes()
    assert api.status()["round"] == 2
    assert len(api.evaluate(USERS)["runs"]) == len(api.explain("subject00")) == 5
    api.report(USERS)
    api.export("answers.csv")
    assert Path("campaign.db").read_bytes() == before


def test_its_runs_file_opens():
    assert len(read_runs("runs.toml").runs) == 5
