"""Waiting for a server that may be at work, and putting a resent run back in step."""

from contextlib import suppress
from dataclasses import replace

import pytest

from erisk_bot import api
from erisk_bot.campaign.launch import launch
from erisk_bot.campaign.options import Options
from erisk_bot.conventions import Exit
from erisk_bot.journal.reader import JournalReader
from erisk_bot.mock.behaviour import Advance, Behaviour, Duplicates, Mishap
from erisk_bot.mock.server import MockServer
from tests.simulation import Crash
from tests.support import answers_in, events_in, make_users, settings_for, stored_by

BACKOFF = 0.002


def befall(server, mishaps):
    """Give the POSTs with these places, counted from 0, their mishaps."""
    posts = (mishaps.get(place) for place in range(10**6))
    server.faults._next_mishap = lambda method: next(posts) if method == "POST" else None


def wrong(server, journal):
    stored = stored_by(server)
    return [key for key, answer in answers_in(journal).items() if stored.get(key) != answer]


def reported(journal):
    return [(event["round"], event["run"]) for event in events_in(journal, "misfiled")]


def busy_until(journal):
    with JournalReader.open(journal) as reader:
        return reader.fact("delivery")["busy_until"]


def crash_at(wanted, passing):
    passed = []

    def checkpoint(step):
        passed.append(step)
        if step == wanted and passed.count(step) == passing:
            raise Crash

    return checkpoint


def test_a_backend_behind_a_gateways_timeout_is_waited_for(users, runs, journal):
    with MockServer(users, Behaviour(busy_seconds=60 * BACKOFF), keep=True) as server:
        befall(server, {9: Mishap.GATEWAY_TIMEOUT})
        assert api.run(runs, settings=settings_for(server)) is Exit.FINISHED
    assert (wrong(server, journal), events_in(journal, "resend", "misfiled")) == ([], [])


@pytest.mark.parametrize(
    ("mishap", "wait"), [(Mishap.ERROR_BEFORE, 120), (Mishap.LOST_REQUEST, 120), (Mishap.EMPTY, 0)]
)
def test_only_a_refusal_spares_the_long_wait(mishap, wait, users, runs, journal):
    with MockServer(users) as server:
        befall(server, {4: mishap})
        with suppress(Crash):
            settings = settings_for(server, backoff_seconds=10)
            launch(settings, journal, runs, checkpoint=crash_at("marked", 1))
    began = events_in(journal, "start")[0]["at"]
    assert (busy_until(journal) - began) / 10 == pytest.approx(wait, abs=10)


def test_the_wait_after_a_crash_goes_on_over_restarts(users, runs, journal):
    with MockServer(users, keep=True) as server:
        with suppress(Crash):
            launch(settings_for(server), journal, runs, checkpoint=crash_at("tried", 5))
        slow, ends = settings_for(server, backoff_seconds=1), []
        for _ in range(2):
            with suppress(Crash):
                launch(slow, journal, checkpoint=crash_at("polled", 1))
            ends.append(busy_until(journal))
        assert ends[0] == ends[1] > events_in(journal, "start")[1]["at"] + 119
        assert api.run(settings=settings_for(server)) is Exit.FINISHED
    (resend,) = events_in(journal, "resend")
    assert resend["at"] >= events_in(journal, "start")[-1]["at"] + 120 * BACKOFF
    assert wrong(server, journal) == []


@pytest.mark.parametrize("advance", [Advance.POST, Advance.GET])
@pytest.mark.parametrize("restarts", [False, True])
def test_a_run_that_got_ahead_is_left_out_once(advance, restarts, runs, journal, webhook):
    behaviour = Behaviour(advance=advance, duplicates=Duplicates.NEXT)
    with MockServer(make_users(rounds=8), behaviour, keep=True) as server:
        befall(server, {6: Mishap.LATE_STORE})
        settings = settings_for(server, notify_url=webhook.url)
        options = Options(max_rounds=1 if restarts else None)
        while launch(settings, journal, runs, None, options) is Exit.STOPPED:
            pass
    assert wrong(server, journal) == reported(journal) == [(2, 1)]
    assert api.status()["maybe_misfiled"] == ["r1 in round 2"]
    assert webhook.received[0]["event"] == "alarm"
    assert "may be misfiled: r1 in round 2" in webhook.received[-1]["text"]


def test_two_doubts_on_a_server_that_counts_duplicates_forward(users, runs, journal):
    with MockServer(users, Behaviour(duplicates=Duplicates.NEXT), keep=True) as server:
        befall(server, {5: Mishap.ERROR_AFTER, 7: Mishap.ERROR_BEFORE})
        assert api.run(runs, settings=settings_for(server)) is Exit.FINISHED
    assert [event["run"] for event in events_in(journal, "resend")] == [0, 2]
    assert wrong(server, journal) == [(2, 0)]
    assert (2, 0) in reported(journal)


def test_of_two_doubts_the_refused_one_is_resent_first(users, runs, journal):
    with MockServer(users, Behaviour(duplicates=Duplicates.NEXT), keep=True) as server:
        befall(server, {5: Mishap.ERROR_AFTER, 7: Mishap.EMPTY})
        api.run(runs, settings=settings_for(server))
    assert [event["run"] for event in events_in(journal, "resend")] == [2]
    assert wrong(server, journal) == []


def test_a_refusal_does_not_keep_a_run_ahead_for_another_round(runs, journal):
    with MockServer(
        make_users(rounds=8), Behaviour(duplicates=Duplicates.NEXT), keep=True
    ) as server:
        befall(server, {6: Mishap.LATE_STORE, 11: Mishap.EMPTY})
        api.run(runs, settings=settings_for(server))
    assert wrong(server, journal) == [(2, 1)]


def test_a_duplicate_that_is_slow_to_land_is_waited_for_too(users, runs, journal):
    with MockServer(users, Behaviour(busy_seconds=60 * BACKOFF), keep=True) as server:
        befall(server, {9: Mishap.LATE_STORE, 10: Mishap.GATEWAY_TIMEOUT})
        api.run(runs, settings=settings_for(server))
    assert wrong(server, journal) == reported(journal) == [(2, 4)]


def test_a_resend_that_was_needed_is_not_reported(users, runs, journal):
    with MockServer(users, keep=True) as server:
        befall(server, {6: Mishap.LOST_REQUEST})
        api.run(runs, settings=settings_for(server))
    assert [run for number, run in server.campaign.stored if number == 2] == [0, 2, 3, 4, 1]
    assert (wrong(server, journal), reported(journal)) == ([], [])


def test_a_first_try_that_lands_rounds_after_its_resend_costs_one_answer(runs, journal):
    users = [replace(user, writings=user.writings[:8]) for user in make_users(rounds=16)]
    with MockServer(users, keep=True) as server:
        post, held = server.campaign.post, {}

        def hold_one(run, body):
            if (server.campaign.number, run) == (1, 4) and not held:
                held[4] = body
                return 504, b""
            if (server.campaign.number, run) == (4, 0):
                post(4, held[4])
            return post(run, body)

        server.campaign.post = hold_one
        api.run(runs, settings=settings_for(server, backoff_seconds=0.005))
    assert (wrong(server, journal), reported(journal)) == ([(4, 4)], [(3, 4), (4, 4)])
