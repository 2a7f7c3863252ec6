"""A seeded campaign of faults and crashes over real sockets, judged by what the server stored."""

import random
from collections import Counter
from dataclasses import dataclass, replace

from erisk_bot.campaign.launch import launch
from erisk_bot.campaign.options import Options
from erisk_bot.conventions import Exit
from erisk_bot.mock.behaviour import Advance, Behaviour, Duplicates, Mishap, Success
from erisk_bot.mock.server import MockServer
from erisk_runs import InputError
from tests.support import (
    TOKEN,
    answers_in,
    events_in,
    make_users,
    settings_for,
    stored_by,
    write_runs,
)

STEPS = ("polled", "decided", "committed", "tried", "posted", "marked")
DEADLINE = 0.2


class Crash(BaseException):
    """Nothing in the bot catches it, and the next launch starts from the journal alone."""


@dataclass
class Verdict:
    finished: bool
    answers: int
    wrong: set  # the rounds and runs whose answer the server lacks, or has another for
    reported: set  # those that the bot said may be misfiled
    resends: int
    needless_duplicates: int
    beyond: str | None  # which of the two cases that no client can settle came up
    faults: Counter
    crashes: Counter

    @property
    def failures(self):
        """Every way in which the campaign breaks docs/guarantees.md."""
        allowed = self.resends if self.beyond else 0
        found = {
            "did not finish": not self.finished,
            f"{len(self.wrong)} wrong answers, not {allowed} at most": len(self.wrong) > allowed,
            f"did not report {sorted(self.wrong - self.reported)}": self.wrong - self.reported,
            "a duplicate with one answer in doubt": self.needless_duplicates,
        }
        return [failure for failure, is_so in found.items() if is_so]


def behaviour_for(seed, hopeless=False):
    """Seeds 0 to 11 cover every pair of readings. A `hopeless` server also stores late."""
    draw = random.Random(seed)
    return Behaviour(
        runs=draw.choice([1, 2, 3, 5, 5, 5]),
        token=TOKEN,
        advance=list(Advance)[seed % 3],
        duplicates=list(Duplicates)[seed % 4],
        success=draw.choice(list(Success)),
        first_round=draw.choice([0, 1]),
        late_users=draw.choice([0, 0.4]),
        fault_rate=draw.choice([0.05, 0.15, 0.3]),
        mishaps=Behaviour.mishaps + (Mishap.LATE_STORE,) * 4 * hopeless,
        lag_seconds=0.003,
        slow_seconds=DEADLINE * 1.5,
        busy_seconds=0.06,  # beyond the short pause before a resend, and within the long wait
        outage_seconds=0.015,
        retry_after_seconds=0,
        seed=seed,
    )


def simulate(behaviour, folder, crash_at, rounds=6):
    """`crash_at(step)` says whether to crash at that step of a round."""
    threads = behaviour.seed % 5 < 2
    users = make_users(rounds=rounds, threads=threads, seed=behaviour.seed)
    runs, journal, crashes = write_runs(folder, behaviour.runs), folder / "campaign.db", Counter()
    feed = "discussions" if threads else "writings"

    def checkpoint(step):
        if crash_at(step):
            crashes[step] += 1
            raise Crash

    with MockServer(users, replace(behaviour, fault_rate=0), keep=True) as calm:
        assert launch(settings_for(calm, feed=feed), folder / "calm.db", runs) is Exit.FINISHED
    with MockServer(users, behaviour, keep=True) as server:
        settings = settings_for(server, feed=feed, get_seconds=DEADLINE, post_seconds=DEADLINE)
        ending = None
        while ending is None:
            try:
                ending = launch(settings, journal, runs, None, Options(max_seconds=120), checkpoint)
            except Crash:
                continue
            except InputError:
                ending = Exit.MISCONFIGURED

    expected, stored, committed = stored_by(calm), stored_by(server), answers_in(journal)
    if committed.keys() != expected.keys():
        # A lone run's duplicate took a round that the bot never saw. That round counts as wrong,
        # and the later answers, made without its writings, must be stored as they were made.
        expected |= committed
    resends, late = events_in(journal, "resend"), server.faults.counts[Mishap.LATE_STORE]
    several = any(event["in_doubt"] > 1 for event in resends)
    duplicates, beyond = server.campaign.duplicates, None
    if late:
        beyond = "an answer stored after its resend"
    elif several and duplicates and behaviour.duplicates is Duplicates.NEXT:
        beyond = "several in doubt, and duplicates count for the next round"
    return Verdict(
        finished=ending is Exit.FINISHED,
        answers=len(expected),
        wrong={key for key in expected | stored if expected.get(key) != stored.get(key)},
        reported={(event["round"], event["run"]) for event in events_in(journal, "misfiled")},
        resends=len(resends),
        needless_duplicates=0 if several or late else duplicates,
        beyond=beyond,
        faults=server.faults.counts,
        crashes=crashes,
    )


def at_random(seed, rate=0.02):
    draw = random.Random(seed)
    return lambda step: draw.random() < rate
