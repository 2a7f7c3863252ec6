"""The real command in a process of its own, with real signals."""

import json
import random
import signal
import sys
import time
from contextlib import suppress

import pytest

from erisk_bot import api
from erisk_bot.conventions import Exit
from erisk_bot.mock.behaviour import Advance, Behaviour, Mishap
from erisk_bot.mock.server import MockServer
from erisk_runs import InputError
from tests.support import (
    TOKEN,
    answers_in,
    bot,
    finish,
    make_users,
    start_bot,
    stored_by,
    wait_until,
    write_runs,
)

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


def status(key):
    with suppress(InputError):
        return api.status()[key]


@pytest.mark.parametrize("advance", [Advance.POST, Advance.GET])
def test_kills_among_faults_leave_the_calm_answers_and_no_secret(advance, runs, tmp_path):
    users, draw, said = make_users(rounds=30), random.Random(0), ""
    api.replay(users, runs)
    mishaps = (Mishap.ERROR_AFTER, Mishap.LOST_REPLY, Mishap.HTML, Mishap.CUT_OFF, Mishap.EMPTY)
    behaviour = Behaviour(token=TOKEN, advance=advance, fault_rate=0.15, mishaps=mishaps)
    with MockServer(users, behaviour, keep=True) as server:
        for stored in (13, 47, 80):
            process = start_bot("run", "--runs", runs, server=server)
            wait_until(lambda stored=stored: len(server.campaign.stored) >= stored)
            time.sleep(draw.random() / 100)
            process.kill()
            said += finish(process)[2]
            assert status("state") == "stopped"
        code, out, err = bot("run", server=server)
    assert (code, out) == (Exit.FINISHED, "")
    assert stored_by(server) == answers_in(tmp_path / "replay.db")
    assert server.faults.counts[Mishap.HTML] > 0  # its page quotes the token
    assert all(json.loads(line)["event"] for line in err.splitlines())
    assert "s3cret" not in said + err
    assert "gloom" not in said + err
    assert not any(b"s3cret" in path.read_bytes() for path in tmp_path.glob("campaign.db*"))


@posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cuts_a_wait_short(number, users, runs):
    limit = Behaviour(fault_rate=1, mishaps=(Mishap.RATE_LIMIT,), retry_after_seconds=3000)
    with MockServer(users, limit) as server:
        process = start_bot("run", "--runs", runs, server=server)
        wait_until(lambda: status("retries"))
        process.send_signal(number)
        code, _, err = finish(process)
    assert (code, server.faults.counts.total()) == (Exit.STOPPED, 1)
    assert '"wait": 3000' in err


@posix
def test_a_signal_abandons_a_long_round(users, tmp_path):
    slow = "import time\ndef score(writings):\n    open('busy', 'w')\n    time.sleep(3000)"
    with MockServer(users) as server:
        process = start_bot("run", "--runs", write_runs(tmp_path, 5, slow), server=server)
        wait_until((tmp_path / "busy").exists)
        process.terminate()
        assert finish(process)[0] == Exit.STOPPED


@posix
def test_the_first_signal_waits_for_a_post_and_the_second_does_not(users, runs):
    with MockServer(users, keep=True) as server:
        get = server.campaign.get

        def get_then_turn_slow(feed):
            server.faults.behaviour = Behaviour(
                fault_rate=1, mishaps=(Mishap.SLOW,), slow_seconds=3000
            )
            return get(feed)

        server.campaign.get = get_then_turn_slow
        process = start_bot("run", "--runs", runs, server=server)
        wait_until(lambda: server.campaign.stored)
        process.terminate()
        time.sleep(0.5)
        assert process.poll() is None
        assert status("held_answers") == ["r0", "r1", "r2", "r3", "r4"]
        process.terminate()
        code, _, log = finish(process)
        assert code == Exit.STOPPED
        assert "stopping after this POST" in log


@posix
def test_a_full_disk_stops_the_bot_before_it_sends_anything_unrecorded(runs, journal, tmp_path):
    import resource

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    users = make_users(rounds=30)
    api.replay(users, runs)
    with MockServer(users, keep=True) as server:
        code, _, err = bot("run", "--runs", runs, server=server, preexec_fn=small_disk)
        assert (code, "free space" in err, "Traceback" in err) == (Exit.FAILED, True, False)
        assert 0 < len(stored_by(server)) < 150
        assert all(answers_in(journal)[key] == answer for key, answer in stored_by(server).items())
        assert bot("run", server=server)[0] == Exit.FINISHED
    assert stored_by(server) == answers_in(tmp_path / "replay.db")
