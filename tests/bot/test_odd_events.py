"""One odd event must not lose or spoil a campaign."""

import asyncio
import json
from dataclasses import replace

import pytest

from erisk_bot import api
from erisk_bot.campaign import ending, poller
from erisk_bot.campaign.entry import Entry
from erisk_bot.campaign.loop import Campaign
from erisk_bot.conventions import Exit, Failure
from erisk_bot.journal.reader import JournalReader
from erisk_bot.mock.behaviour import Behaviour
from erisk_bot.mock.server import MockServer
from erisk_runs import InputError
from erisk_runs.support.errors import Unavailable
from tests.support import (
    alarms,
    answers_in,
    events_in,
    make_users,
    playing,
    settings_for,
    stored_by,
    wait_until,
    write_runs,
)


@pytest.fixture
def server(users, monkeypatch):
    """Like the real one, it does not announce how many rounds it has."""
    monkeypatch.setattr("erisk_bot.mock.server.ROUNDS_HEADER", "x-other")
    with MockServer(users, keep=True) as server:
        yield server


@pytest.fixture
def calm(users, runs, tmp_path):
    api.replay(users, runs)
    return answers_in(tmp_path / "replay.db")


def rewrite(server, change):
    """`change(number, items)` gives the items that a GET gets instead."""
    campaign, get = server.campaign, server.campaign.get
    campaign.get = lambda feed: json.dumps(change(campaign.number, json.loads(get(feed)))).encode()


def empty_seconds(journal):
    with JournalReader.open(journal) as reader:
        return reader.fact("empty_seconds")


def test_empty_lists_in_mid_campaign_are_an_outage(server, runs, calm, journal):
    outage = [True]
    rewrite(server, lambda number, items: [] if number == 3 and outage else items)
    with playing(runs, settings_for(server, expected_rounds=6, backoff_seconds=0.01)):
        wait_until(lambda: "after 3 of the 6 expected" in alarms())
        assert "stopping is safe" in alarms()
        assert not api.status()["healthy"]
        outage.clear()
    assert stored_by(server) == calm
    assert len(events_in(journal, "alarm")) == 1


def test_an_early_end_is_believed_after_an_hour_of_asking(server, runs, journal, webhook):
    hour = ending.PATIENCE * 0.0005
    settings = settings_for(server, backoff_seconds=0.0005, notify_url=webhook.url)
    api.run(runs, settings=settings, max_rounds=5)
    restarts = 0
    while api.run(settings=settings, max_seconds=0.4 * hour) is Exit.STOPPED:
        restarts += 1
        assert restarts < 100
    assert restarts >= 2
    assert empty_seconds(journal) >= hour
    assert "after 6 of 2,001 expected rounds" in webhook.received[-1]["text"]
    status = api.status()
    assert (status["state"], status["rounds_played"], status["expected_rounds"]) == (
        "finished",
        6,
        2001,
    )


@pytest.mark.parametrize("first_round", [0, 1])
def test_the_expected_rounds_are_counted_from_the_first(first_round, server, users, runs, journal):
    server.campaign = type(server.campaign)(users, Behaviour(first_round=first_round), keep=True)
    strays = [[]] * 8
    one_short = first_round + 5
    rewrite(server, lambda n, items: strays.pop() if n == one_short and strays else items)
    assert api.run(runs, settings=settings_for(server, expected_rounds=6)) is Exit.FINISHED
    assert (len(server.campaign.stored), api.status()["rounds_played"]) == (30, 6)
    assert len(events_in(journal, "alarm")) == 1  # of the strays, and none at the end


def test_stale_rounds_are_waited_out_with_the_alarm(server, runs, calm):
    copies = {}

    def cache(number, items):
        copies[number] = items
        return copies.get(1, items) if number == 4 else items

    rewrite(server, cache)
    with playing(runs, settings_for(server, expected_rounds=6)):
        wait_until(lambda: "went back from round 3 to 1" in alarms())
        del copies[1]
    assert stored_by(server) == calm


def test_a_service_that_is_down_is_waited_for_only_once_begun(server, runs, calm, monkeypatch):
    down, load = [True], Entry.load

    def unless_down(*arguments, **options):
        if down:
            raise Unavailable("the LLM gives HTTP 503")
        return load(*arguments, **options)

    monkeypatch.setattr(Entry, "load", unless_down)
    settings = settings_for(server, expected_rounds=6)
    with pytest.raises(Unavailable):
        api.run(runs, settings=settings)
    down.clear()
    api.run(runs, settings=settings, max_rounds=2)
    down.append(True)
    assert (
        api.run(settings=settings_for(server, backoff_seconds=999), max_seconds=0.1) is Exit.STOPPED
    )
    retries = api.status()["retries"]
    with playing(runs, settings):
        wait_until(lambda: api.status()["retries"] > retries + 1)
        assert (api.status()["state"], "HTTP 503" in alarms()) == ("alarm", True)
        down.clear()
    assert stored_by(server) == calm


@pytest.mark.parametrize(
    ("spoil", "is_lost"),
    [
        (lambda first: [first | {"nick": None}], True),
        (lambda first: [None], True),
        (lambda first: [{k: v for k, v in first.items() if k != "number"}], False),
        (lambda first: [first | {"number": 99}], False),
        (lambda first: [first, first | {"content": "gloom"}], False),
    ],
)
def test_a_round_with_an_odd_item_is_played(spoil, is_lost, server, runs, calm, journal, capsys):
    rewrite(server, lambda n, items: [*spoil(items[0]), *items[1:]] if n == 2 else items)
    assert api.run(runs, settings=settings_for(server, expected_rounds=6)) is Exit.FINISHED
    stored = stored_by(server)
    assert stored[2, 0][1:] == calm[2, 0][1:]
    assert stored[2, 0][0] == calm[1 if is_lost else 2, 0][0]
    assert (api.status()["odd_items"], api.status()["retries"]) == (1, poller.ASKINGS - 1)
    assert "played with odd items" in capsys.readouterr().err


def test_an_odd_item_that_passes_leaves_no_trace(server, runs, calm):
    once = [{"nick": None}]
    rewrite(server, lambda n, items: [items[0] | once.pop(), *items[1:]] if once else items)
    api.run(runs, settings=settings_for(server, expected_rounds=6))
    assert (stored_by(server), api.status()["odd_items"]) == (calm, 0)


@pytest.mark.parametrize("key", ["nick", "number"])
def test_a_round_whose_only_item_is_odd(key, users, runs, journal):
    with MockServer(users[:1], keep=True) as server:
        rewrite(server, lambda n, items: [items[0] | {key: None}] if n in (2, 3) else items)
        api.run(runs, settings=settings_for(server), max_rounds=3)
        assert api.run(settings=settings_for(server)) is Exit.FINISHED
    assert len(stored_by(server)) == 30
    assert stored_by(server) == answers_in(journal)


@pytest.mark.parametrize("feed", ["writings", "discussions"])
def test_half_an_emoji_in_a_nick_is_answered_as_it_came(feed, runs, journal, tmp_path):
    users = make_users(threads=feed == "discussions")
    api.replay(users, runs)
    with MockServer(users, keep=True) as server:
        campaign, odd, answered = server.campaign, rb"subject00\ud83d", []
        get, post = campaign.get, campaign.post

        def take(run, body):
            answered.append(json.loads(body)[0]["nick"])
            return post(run, body.replace(odd, b"subject00"))

        campaign.get, campaign.post = lambda feed: get(feed).replace(b"subject00", odd), take
        api.run(runs, settings=settings_for(server, feed=feed), max_rounds=2)
        assert api.run(settings=settings_for(server, feed=feed)) is Exit.FINISHED
    assert answered == ["subject00\ud83d"] * 30
    assert stored_by(server) == answers_in(tmp_path / "replay.db")
    api.export("answers.csv")


def test_a_changed_format_gets_no_answer(server, runs, calm, monkeypatch):
    since = [0]

    def rename(number, items):
        if number < since[0]:
            return items
        return [{"text" if k == "content" else k: v for k, v in item.items()} for item in items]

    monkeypatch.setattr(poller, "GRACE_SECONDS", 0)
    rewrite(server, rename)
    settings = settings_for(server, expected_rounds=6)
    with pytest.raises(InputError, match=r"no item has 'content'.* 'title', 'text', 'date'"):
        api.run(runs, settings=settings)
    since[0] = 2
    with playing(runs, settings):
        wait_until(lambda: "a changed format" in alarms())
        assert len(server.campaign.stored) == 10
        since[0] = 99
    assert stored_by(server) == calm


def test_models_trained_on_threads_need_the_feed_until_the_journal_knows_it(tmp_path):
    users = make_users(threads=True)
    api.train(users, write_runs(tmp_path))
    with MockServer(users, Behaviour(feed="discussions")) as server:
        with pytest.raises(InputError, match="trained on threads, but ERISK_FEED is not set"):
            api.run(settings=settings_for(server))
        api.run(settings=settings_for(server, feed="discussions"), max_rounds=1)
        assert api.run(settings=settings_for(server)) is Exit.FINISHED
    with MockServer(users, replace(server.behaviour, feed="writings")) as server:
        settings = settings_for(server, feed="writings")
        assert api.run(journal="other.db", settings=settings) is Exit.FINISHED


@pytest.mark.parametrize(
    ("name", "value"), [("all_proxy", "socks4://127.0.0.1:1"), ("SSL_CERT_FILE", "gone.pem")]
)
def test_a_webhook_that_cannot_be_sent_fails_no_campaign(
    name, value, users, runs, monkeypatch, capsys
):
    monkeypatch.setenv(name, value)
    monkeypatch.setenv("no_proxy", "other.invalid")
    with MockServer(users) as server:
        settings = settings_for(server, notify_url="https://hook.invalid/x")
        assert api.run(runs, settings=settings) is Exit.FINISHED
    assert "the notification was not delivered" in capsys.readouterr().err


def test_a_cancellation_that_nobody_asked_for_is_no_stop(users, runs, monkeypatch):
    async def cancelled(*_):
        raise asyncio.CancelledError

    monkeypatch.setattr(Campaign, "_attempt", cancelled)
    with MockServer(users) as server, pytest.raises(Failure, match="cancelled"):
        api.run(runs, settings=settings_for(server))
