import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from erisk_bot import api
from erisk_bot.campaign import poller
from erisk_bot.campaign.launch import launch
from erisk_bot.campaign.options import Options
from erisk_bot.conventions import Exit
from erisk_bot.journal.writer import Journal
from erisk_bot.mock.behaviour import Behaviour, Mishap
from erisk_bot.mock.rules import MockCampaign
from erisk_bot.mock.server import MockServer
from erisk_runs import InputError
from erisk_runs.runs_file.models import current_version
from tests.processes import restart
from tests.support import TOKEN, events_in, settings_for, stored_by, write_runs


@pytest.fixture
def begun(users, runs):
    """A server with a campaign that was stopped after two rounds."""
    with MockServer(users, keep=True) as server:
        api.run(runs, settings=settings_for(server), max_rounds=2)
        yield server


def refused(server, message, *arguments, changes=None, **options):
    before = dict(server.campaign.stored)
    with pytest.raises(InputError, match=message):
        api.run(*arguments, settings=settings_for(server, **changes or {}), **options)
    assert server.campaign.stored == before


def test_a_second_bot(begun, journal):
    with Journal.for_campaign(journal):
        refused(begun, "another bot is using")


@pytest.mark.parametrize(
    ("name", "value"), [("url", "http://127.0.0.1:1"), ("token", "other"), ("feed", "discussions")]
)
def test_a_journal_of_another_campaign(begun, name, value):
    refused(begun, f"another ERISK_{name.upper()}", changes={name: value})


def test_a_new_token_can_be_accepted(begun, journal):
    settings = settings_for(begun, token="replacement")
    assert api.run(settings=settings, accept_server=True, max_rounds=1) is Exit.STOPPED
    assert api.run(settings=settings) is Exit.FINISHED
    assert [event["changes"] for event in events_in(journal, "move")] == [["ERISK_TOKEN"]]
    assert not events_in(journal, "change")


def test_replays_and_campaigns_keep_off_each_others_journals(begun, users, runs, journal):
    api.replay(users, runs)
    refused(begun, "a replay's journal", runs, None, "replay.db")
    with pytest.raises(InputError, match="a replay would erase it"):
        api.replay(users, runs, journal=journal)
    assert api.status()["round"] == 1


@pytest.mark.parametrize(
    ("file", "old", "new", "stage"),
    [("model.py", "0.001", "0.002", "model.py:score"), ("runs.toml", "= 3,", "= 5,", "r0/window")],
)
def test_changes_are_refused_until_accepted(begun, file, old, new, stage, tmp_path, journal):
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    restart()
    refused(begun, f"changed since .* {stage}")
    assert api.run(settings=settings_for(begun), accept_changes=True) is Exit.FINISHED
    assert [(e["round"], e["changes"]) for e in events_in(journal, "change")] == [(1, [stage])]


def test_a_comment_in_the_runs_file_is_no_change(begun, runs):
    runs.write_text("# our entry\n" + runs.read_text())
    assert api.run(runs, settings=settings_for(begun)) is Exit.FINISHED


def test_runs_cannot_swap_places(begun, runs):
    runs.write_text(runs.read_text().replace("r0", "rx").replace("r1", "r0").replace("rx", "r1"))
    refused(begun, "keep their names and their order", accept_changes=True)


def test_another_number_of_runs(users, tmp_path):
    with MockServer(users, keep=True) as server:
        refused(server, "3 runs, but ERISK_RUNS is 5", write_runs(tmp_path, 3))


def test_a_server_that_skips(begun, users, runs):
    nicks = [user.nick for user in users]
    api.run(runs, None, "other.db", settings_for(begun), join_at=2, join_users=nicks, max_rounds=1)
    refused(begun, "skipped from round 1 to 3")
    assert api.run(settings=settings_for(begun), join_at=3) is Exit.FINISHED


def test_a_new_journal_in_mid_campaign(begun, users, runs):
    api.run(settings=settings_for(begun), max_rounds=3)
    refused(begun, "--join-at 5", runs, None, "new.db")
    refused(begun, "--join-at is 4, but the server is at round 5", runs, None, "new.db", join_at=4)

    # Without those who have run out the server takes nothing, until they are supplied.
    settings = settings_for(begun)
    assert api.run(runs, None, "new.db", settings, join_at=5, max_seconds=1.5) is Exit.STOPPED
    assert (5, 0) not in begun.campaign.stored
    nicks = [user.nick for user in users]
    assert api.run(runs, None, "new.db", settings, join_at=5, join_users=nicks) is Exit.FINISHED
    gone = next(user.nick for user in users if len(user.writings) < 6)
    scores = {row["nick"]: row["score"] for row in stored_by(begun)[5, 0]}
    assert scores[gone] < min(scores[user.nick] for user in users if len(user.writings) == 6)


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"token": "wrong"}, "HTTP 403: the server refuses the token"),
        ({"feed": "discussions"}, "HTTP 404: check ERISK_URL, ERISK_TOKEN and ERISK_FEED"),
    ],
)
def test_wrong_settings_end_a_new_bot(changes, advice, users, runs, monkeypatch):
    monkeypatch.setattr(poller, "GRACE_SECONDS", 0.05)
    with MockServer(users, Behaviour(token=TOKEN, feed="writings"), keep=True) as server:
        refused(server, advice, runs, changes=changes)
        assert api.run(runs, settings=settings_for(server, feed="writings")) is Exit.FINISHED


def test_nobody_listening_ends_a_new_bot(users, runs, monkeypatch):
    monkeypatch.setattr(poller, "GRACE_SECONDS", 0.05)
    with MockServer(users) as server:
        pass
    refused(server, "no connection .* check ERISK_URL", runs)


def test_other_files_are_not_taken_for_journals(begun, runs, tmp_path):
    with closing(sqlite3.connect("theirs.db")) as db:
        db.execute("CREATE TABLE results (x)")
    for name in ("theirs.db", "runs.toml"):
        before = (tmp_path / name).read_bytes()
        refused(begun, "is no.* journal", runs, None, name)
        assert (tmp_path / name).read_bytes() == before


def test_code_edited_before_the_first_commit_counts_as_changed(users, runs, tmp_path):
    def edit(step):
        if step == "polled":
            (tmp_path / "model.py").write_text("def score(writings): return [0] * len(writings)")

    with MockServer(users, keep=True) as server:
        launch(
            settings_for(server), tmp_path / "campaign.db", runs, None, Options(max_rounds=1), edit
        )
        restart()
        refused(server, "changed since .*model.py")


def test_an_edit_of_what_the_code_imports_from_elsewhere_counts(users, runs, tmp_path, monkeypatch):
    (helper := tmp_path / "src" / "elsewhere.py").parent.mkdir()
    helper.write_text("SCALE = 1")
    monkeypatch.syspath_prepend(helper.parent)
    with (tmp_path / "model.py").open("a") as model:
        model.write("\nimport elsewhere")
    with MockServer(users, keep=True) as server:
        api.run(runs, settings=settings_for(server), max_rounds=1)
        helper.write_text("SCALE = 100")
        refused(server, "changed since .*model.py")


def test_another_version_of_the_bot_counts_as_changed(begun, monkeypatch):
    monkeypatch.setattr("erisk_bot.campaign.entry.metadata.version", lambda name: "99")
    refused(begun, "changed since .* erisk-bot")


def test_accepting_changes_keeps_the_campaigns_models_unless_others_are_named(users, runs, journal):
    api.train(users, runs)
    with MockServer(users) as server:
        settings = settings_for(server)
        api.run(None, "models", settings=settings, max_rounds=1)
        api.train(users, runs)
        api.run(None, "models", settings=settings, max_rounds=1, accept_changes=True)
        assert events_in(journal, "change") == []
        api.run(None, current_version(Path("models")), settings=settings, accept_changes=True)
    assert [event["changes"] for event in events_in(journal, "change")] == [["the models"]]


def test_status_refuses_a_journal_of_a_newer_release(begun, journal):
    with closing(sqlite3.connect(journal)) as db, db:
        db.execute("UPDATE alembic_version SET version_num = '99'")
    with pytest.raises(InputError, match="a newer erisk-bot"):
        api.status()


def test_explain_warns_of_changes_that_were_accepted(begun, runs, capsys):
    runs.write_text(runs.read_text().replace("size = 3", "size = 2"))
    api.run(settings=settings_for(begun), accept_changes=True)
    capsys.readouterr()
    (found,) = api.explain("subject00", run="r1")
    assert found.run.name == "r1"
    assert "scores may differ" in capsys.readouterr().err


def test_one_fault_does_not_hide_that_an_ended_campaign_goes_on(begun, journal):
    with Journal.for_campaign(journal) as opened:
        opened.set_facts(finished=True)
    mishaps = iter([Mishap.ERROR_BEFORE])
    begun.faults._next_mishap = lambda method: next(mishaps, None)
    assert api.run(settings=settings_for(begun)) is Exit.FINISHED
    assert begun.campaign.finished


def test_a_finished_journal_stays_finished_when_it_meets_a_new_campaign(begun, users):
    api.run(settings=settings_for(begun))
    begun.campaign = MockCampaign(users, begun.behaviour)
    refused(begun, "holds a finished campaign, and the server went back")
    assert api.status()["state"] == "finished"


def test_the_tables_of_an_unfinished_campaign_say_so(begun, users, capsys):
    api.report(users, latex="tables.tex")
    caveat = "has not finished; this is how it stood at round 1."
    assert caveat in capsys.readouterr().err
    assert Path("tables.tex").read_text().count(caveat) == 4
