from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from erisk_bot import api
from erisk_bot.conventions import Exit
from erisk_bot.mock.behaviour import Advance, Behaviour, Mishap
from erisk_bot.mock.server import MockServer
from erisk_runs import InputError
from tests.support import (
    SCORER,
    alarms,
    answers_in,
    events_in,
    playing,
    settings_for,
    status,
    stored_by,
    wait_until,
    write_runs,
)


def test_a_broken_scorer_is_waited_for(users, runs, tmp_path, capsys):
    api.replay(users, runs)
    with MockServer(users, keep=True) as server:
        api.run(runs, settings=settings_for(server), max_rounds=2)
        (tmp_path / "broken").touch()
        with playing(runs, settings_for(server)):
            wait_until(lambda: "RuntimeError at" in alarms())
            assert (api.status()["state"], server.campaign.number) == ("alarm", 2)
            (tmp_path / "broken").unlink()
    assert stored_by(server) == answers_in(tmp_path / "replay.db")
    logged = capsys.readouterr().err
    assert "model.py:6" in logged
    assert "cannot take" not in logged  # the error's message quotes a writing


def test_a_broken_scorer_is_passed_over_only_on_request(users, runs, tmp_path):
    with MockServer(users, keep=True) as server:
        api.run(runs, settings=settings_for(server), max_rounds=2)
        (tmp_path / "broken").touch()
        assert api.run(runs, settings=settings_for(server), carry_on=True) is Exit.FINISHED
    assert stored_by(server)[5, 0] == stored_by(server)[1, 0]
    assert api.status()["skipped_writings"] == sum(len(user.writings) - 2 for user in users)


def test_a_bad_writing_alone_in_its_round_is_skipped_after_a_resume(users, tmp_path, journal):
    users = [users[0], replace(users[1], writings=users[1].writings[:2])]
    picky = SCORER.replace('os.path.exists("broken")', "writings[0].number == 4")
    runs = write_runs(tmp_path, scorer=picky)
    with MockServer(users, keep=True) as server:
        api.run(runs, settings=settings_for(server), max_rounds=4)
        assert api.run(runs, settings=settings_for(server)) is Exit.FINISHED
    stored = stored_by(server)
    assert stored[3, 0] == stored[4, 0] != stored[5, 0]
    assert [(e["round"], e["nick"]) for e in events_in(journal, "skip")] == [(4, "subject00")]


def test_a_slow_scorer_raises_the_alarm_but_is_not_cut_off(users, tmp_path, webhook):
    slow = SCORER.replace(
        "    for writing",
        "    while os.path.exists('slow'):\n        time.sleep(0.01)\n    for writing",
    )
    runs = write_runs(tmp_path, scorer="import time" + slow)
    (tmp_path / "slow").touch()
    with MockServer(users) as server:
        with playing(runs, settings_for(server, stall_seconds=0.3, notify_url=webhook.url)):
            wait_until(lambda: webhook.received)
            assert not api.status()["healthy"]
            (tmp_path / "slow").unlink()
        with pytest.raises(InputError):
            api.run(runs, settings=settings_for(server, runs=2, notify_url=webhook.url))
    events = [message["event"] for message in webhook.received]
    assert (events[0], events[-2:]) == ("alarm", ["finish", "failure"])
    assert "stalled" in webhook.received[0]["text"]


def test_more_runs_registered_than_configured(users, tmp_path):
    with MockServer(users, Behaviour(runs=3)) as server:
        with playing(write_runs(tmp_path, 2), settings_for(server, runs=2), max_rounds=None):
            wait_until(lambda: "registered more runs" in alarms())
            assert (server.campaign.duplicates, api.status()["held_answers"]) == (0, [])
            server.campaign.behaviour = Behaviour(runs=2)
            server.campaign._complete_at = 0
        assert api.status()["alarms"] == []


def test_a_run_that_is_refused_while_rounds_advance(users, tmp_path, journal):
    with MockServer(users, Behaviour(runs=2), keep=True) as server:
        api.run(write_runs(tmp_path, 3), settings=settings_for(server, runs=3))
    assert stored_by(server) == {key: a for key, a in answers_in(journal).items() if key[1] < 2}
    assert "has not confirmed run 2" in events_in(journal, "alarm")[0]["message"]


def test_a_refused_token_is_retried_once_the_campaign_has_begun(users, runs):
    with MockServer(users) as server:
        api.run(runs, settings=settings_for(server), max_rounds=1)
        server.behaviour = Behaviour(token="revoked")
        with playing(runs, settings_for(server)):
            wait_until(lambda: "refuses the token" in alarms())
            assert api.status()["retries"] >= 4
            server.behaviour = Behaviour()


def test_answers_that_the_server_forgot_are_resent_only_on_request(users, runs):
    with MockServer(users, Behaviour(runs=6), keep=True) as server:
        settings = settings_for(server, runs=5)
        with ThreadPoolExecutor() as pool:
            pool.submit(api.run, runs, settings=settings, max_seconds=3)
            wait_until(lambda: len(server.campaign.stored) == 5)
            server.campaign = type(server.campaign)(users, Behaviour(), keep=True)
        assert server.campaign.stored == {}
        assert api.run(runs, settings=settings, resend=True) is Exit.FINISHED
    assert len(server.campaign.stored) == 30


def test_an_outage_raises_the_alarm_though_the_first_request_was_rejected(users, runs):
    calm = Behaviour()
    with (
        MockServer(
            users, Behaviour(token="not yet", advance=Advance.LAG, lag_seconds=999)
        ) as server,
        playing(runs, settings_for(server)),
    ):
        wait_until(lambda: status("retries", 0))
        server.behaviour = calm
        wait_until(lambda: "stays at round 0" in alarms())
        server.faults.behaviour = Behaviour(fault_rate=1, mishaps=(Mishap.ERROR_BEFORE,))
        wait_until(lambda: "gives HTTP 5" in alarms())
        server.campaign.behaviour = server.faults.behaviour = calm


def test_a_writing_that_two_stages_skip_counts_once(users, tmp_path):
    scorer = "def score(writings, n):\n    return [1 / (w.nick != 'subject01') for w in writings]"
    (tmp_path / "model.py").write_text(scorer)
    run = '[[run]]\nname = "{0}"\nscorer = {{ kind = "model.py:score", n = {0} }}\n'
    run += 'policy = {{ kind = "threshold", threshold = 1 }}\n'
    (tmp_path / "two.toml").write_text(run.format(1) + run.format(2))
    api.replay(users, "two.toml", rounds=2)
    assert len(events_in(tmp_path / "replay.db", "skip")) == 4
    assert api.status("replay.db")["skipped_writings"] == 2
