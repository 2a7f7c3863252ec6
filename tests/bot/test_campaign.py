import asyncio
import shutil
import stat
import sys
import tracemalloc
from dataclasses import replace

import pytest

from erisk_bot import api
from erisk_bot.campaign.launch import launch
from erisk_bot.conventions import Exit
from erisk_bot.journal import database, read_users
from erisk_bot.mock.behaviour import Behaviour
from erisk_bot.mock.server import MockServer
from erisk_runs import InputError, Message, Thread, User, Writing
from tests.support import answers_in, events_in, make_users, settings_for, stored_by, write_runs


@pytest.mark.parametrize("feed", ["writings", "discussions"])
def test_run_stores_on_the_server_what_replay_answers(feed, runs, journal, tmp_path):
    users = make_users(threads=feed == "discussions")
    replayed = api.replay(users, runs)
    with MockServer(users, keep=True) as server:
        assert api.run(runs, settings=settings_for(server, feed=feed)) is Exit.FINISHED
    assert len(stored_by(server)) == 6 * 5
    assert stored_by(server) == answers_in(journal) == answers_in(tmp_path / "replay.db")
    assert api.evaluate(users) == replayed
    assert read_users(journal) == [replace(user, label=None) for user in users]


def test_answers_keep_those_who_ran_out_and_alerts_are_final(tmp_path):
    texts = {"a": ["gloom gloom gloom", "tea", "tea", "tea"], "b": ["tea"]}
    users = [
        User(nick, 0, tuple(Writing(nick, n, text=text) for n, text in enumerate(history)))
        for nick, history in texts.items()
    ]
    scorer = "def score(writings):\n    return [w.text.count('gloom') + 0.75 for w in writings]"
    with MockServer(users, Behaviour(runs=1), keep=True) as server:
        api.run(write_runs(tmp_path, 1, scorer), settings=settings_for(server))
    assert stored_by(server)[0, 0][0] == {"nick": "a", "decision": 1, "score": 1.25}
    assert stored_by(server)[3, 0] == [
        {"nick": "a", "decision": 1, "score": 0.75},
        {"nick": "b", "decision": 0, "score": 0.25},
    ]


def test_a_round_of_ten_megabytes_with_five_thousand_comments(tmp_path, journal):
    def user(nick):
        comments = (Message(f"c{n}", "x", "s", None, "word," * 200, False) for n in range(5000))
        own = Message("s", nick, None, None, "gloom", True)
        return User(nick, None, (Writing.from_thread(nick, 0, Thread("T", (own, *comments))),))

    users = [user("a"), user("b")]
    with MockServer(users, Behaviour(runs=1)) as server:
        api.run(write_runs(tmp_path, 1), settings=settings_for(server, feed="discussions"))
    assert read_users(journal) == users


def test_memory_does_not_follow_the_rounds_played(tmp_path):
    text = "word " * 40_000

    def peak(rounds):
        users = [User("a", 0, tuple(Writing("a", n, text=text) for n in range(rounds)))]
        runs, journal = write_runs(tmp_path, 1), tmp_path / f"{rounds}.db"
        with MockServer(users, Behaviour(runs=1)) as server:
            tracemalloc.start()
            try:
                api.run(runs, journal=journal, settings=settings_for(server))
                return tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()

    peak(1)  # imports
    assert peak(100) - peak(10) < 20 * len(text)


def test_a_moved_folder_resumes_without_being_told_its_runs(users, tmp_path):
    (tmp_path / "here").mkdir()
    runs = write_runs(tmp_path / "here")
    api.replay(users, runs)
    with MockServer(users, keep=True) as server:
        settings = settings_for(server)
        assert api.run(runs, None, "here/campaign.db", settings, max_rounds=2) is Exit.STOPPED
        assert server.campaign.number == 2
        shutil.move("here", "there")
        assert api.run(None, None, "there/campaign.db", settings) is Exit.FINISHED
    assert stored_by(server) == answers_in(tmp_path / "replay.db")


def test_training_again_does_not_change_a_campaign(users, runs, tmp_path):
    api.train(users, runs)
    api.replay(users)
    with MockServer(users, keep=True) as server:
        api.run(settings=settings_for(server), max_rounds=2)
        runs.write_text(runs.read_text().replace("size = 3", "size = 1"))
        api.train(users, runs)
        assert api.run(models="models", settings=settings_for(server)) is Exit.FINISHED
    assert stored_by(server) == answers_in(tmp_path / "replay.db")


def test_lost_models_are_named_and_others_can_be_accepted(users, runs, journal):
    api.train(users, runs)
    with MockServer(users) as server:
        settings = settings_for(server)
        api.run(settings=settings, max_rounds=2)
        shutil.rmtree("models")
        api.train(users, runs)
        with pytest.raises(InputError, match="which are gone"):
            api.run(settings=settings)
        assert api.run(None, "models", journal, settings, accept_changes=True) is Exit.FINISHED
    assert events_in(journal, "change")[0]["changes"] == ["the models"]


def test_a_finished_campaign_stays_finished_without_its_server(users, runs):
    with MockServer(users) as server:
        api.run(runs, settings=settings_for(server))
    assert api.run(runs, settings=settings_for(server)) is Exit.FINISHED


def test_an_empty_list_before_the_first_round_is_not_the_end(runs):
    with MockServer([]) as server:
        assert api.run(runs, settings=settings_for(server), max_seconds=0.6) is Exit.STOPPED


@pytest.mark.parametrize(("announced", "empties"), [(True, 1), (False, 6)])
def test_only_an_announced_end_is_believed_at_once(announced, empties, users, runs, monkeypatch):
    if not announced:
        monkeypatch.setattr("erisk_bot.mock.server.ROUNDS_HEADER", "x-other")
    replies = []
    with MockServer(users) as server:
        get = server.campaign.get
        server.campaign.get = lambda feed: replies.append(get(feed)) or replies[-1]
        assert api.run(runs, settings=settings_for(server, expected_rounds=6)) is Exit.FINISHED
    assert replies.count(b"[]") == empties


def test_a_stray_empty_list_does_not_end_the_last_round_with_an_answer_in_doubt(users, runs):
    with MockServer(users, keep=True) as server:
        campaign, lost, strays = server.campaign, [], [b"[]"]
        get, post = campaign.get, campaign.post

        def lose_the_last_answer(run, body):
            if (campaign.number, run) == (5, 4) and not lost:
                lost.append(body)
                return 502, b""
            return post(run, body)

        campaign.post = lose_the_last_answer
        campaign.get = lambda feed: strays.pop() if lost and strays else get(feed)
        assert api.run(runs, settings=settings_for(server)) is Exit.FINISHED
    assert campaign.stored[5, 4] == lost[0]


def test_it_runs_where_an_event_loop_is_running(users, runs):
    async def notebook_cell():
        with MockServer(users) as server:
            return api.run(runs, settings=settings_for(server))

    assert asyncio.run(notebook_cell()) is Exit.FINISHED


@pytest.mark.parametrize(("local", "log"), [(True, "-wal"), (False, "-journal")])
def test_the_journal_is_private_and_has_no_wal_on_a_network(
    local, log, users, runs, journal, monkeypatch
):
    monkeypatch.setattr(database, "is_local", lambda path: local)
    modes = {}

    def look(step):
        modes.update({f.name: f.stat().st_mode for f in journal.parent.glob("campaign.db*")})
        assert api.status()["state"] == "running"

    with MockServer(users) as server:
        launch(settings_for(server), journal, runs, checkpoint=look)
    assert {"campaign.db-wal", "campaign.db-journal"} & set(modes) == {f"campaign.db{log}"}
    if sys.platform != "win32":
        assert {stat.S_IMODE(mode) for mode in modes.values()} == {0o600}
    assert {path.name for path in journal.parent.glob("campaign.db-*")} == set()
