"""Getting a committed round's answers stored exactly once.

An answer carries no round number, so one sent again after the round has advanced is filed under
the wrong round. Each run is therefore untried, in doubt or done, as the journal says, and a
doubtful one is sent again only after the server has shown that it still waits.
"""

import asyncio
import time
from collections.abc import Callable

import structlog

from erisk_bot.campaign.monitor import FAILURES_TO_ALARM, Monitor
from erisk_bot.campaign.pace import Brake, backoff
from erisk_bot.journal.writer import Journal
from erisk_bot.protocol import wire
from erisk_bot.protocol.client import Client
from erisk_bot.protocol.http import Fault
from erisk_runs.engine import Answers

SIGHTINGS_TO_RESEND = 3  # GETs that show the round still standing
POLLS_TO_ALARM = 10
UNTAKEN_ROUNDS_TO_ALARM = 3
LONGEST_LAG = 60

log = structlog.get_logger()


class Delivery:
    def __init__(
        self,
        client: Client,
        journal: Journal,
        monitor: Monitor,
        brake: Brake,
        checkpoint: Callable[[str], None],
    ) -> None:
        self._client, self._journal, self._monitor = client, journal, monitor
        self._brake, self._checkpoint = brake, checkpoint
        self._runs = range(client.settings.runs)
        self._writer = wire.AnswerWriter()
        self._backoff = client.settings.backoff_seconds
        self._lag: float = journal.fact("lag") or 0  # the longest seen before a round advanced
        self.begin(-1, Answers.empty(0))

    def begin(self, number: int, answers: Answers) -> None:
        self._number, self._answers = number, answers
        self._tries, self._done = [0 for _ in self._runs], [False for _ in self._runs]
        self._failures = self._sightings = 0
        self._sent_at, self._stood_for = time.monotonic(), 0.0

    def resume(self, number: int, answers: Answers, resend: bool) -> None:
        self.begin(number, answers)
        for row in self._journal.deliveries(since=number):
            self._tries[row.run], self._done[row.run] = row.tries, bool(row.done) and not resend

    @property
    def first_tries(self) -> list[int]:
        """What is recorded before a new round's first POST, and so can go in with the round.

        A stop before that POST takes it back, since `_send_each` records the true count.
        """
        return [int(run == 0) for run in self._runs]

    @property
    def untried(self) -> list[int]:
        return [run for run in self._runs if not self._tries[run]]

    @property
    def confirmed(self) -> bool:
        return all(self._done)

    async def proceed(self) -> None:
        """Do what is safe now that a GET has shown this round. A GET must come next."""
        self._monitor.doing = f"delivering round {self._number}"
        if untried := self.untried:
            await self._send_each(untried)
            return
        self._sightings += 1
        standing = time.monotonic() - self._sent_at
        doubtful = [run for run in self._runs if not self._done[run]]
        if not doubtful:
            self._stood_for = standing
            await self._wait_for_advance()
        elif self._sightings < SIGHTINGS_TO_RESEND or standing < 4 * self._lag:
            await self._brake.sleep(backoff(self._backoff, self._sightings))
        else:
            run = min(doubtful, key=self._tries.__getitem__)
            log.warning("resending; a duplicate is possible", round=self._number, run=run)
            self._journal.note("resend", self._number, run=run, in_doubt=len(doubtful))
            await self._send_each([run])

    def settle(self) -> None:
        """The server has moved on: learn how long it takes to, and see if it left a run out."""
        self._monitor.clear("standing")
        if min(self._stood_for, LONGEST_LAG) > self._lag:
            self._lag = min(self._stood_for, LONGEST_LAG)
            self._journal.set_facts(lag=self._lag)
        for run in self._untaken_runs():
            self._monitor.alarm(
                f"run {run}",
                f"rounds advance, but the server has not confirmed run {run} for "
                f"{UNTAKEN_ROUNDS_TO_ALARM} rounds; were fewer runs registered than ERISK_RUNS?",
            )

    def _untaken_runs(self) -> set[int]:
        since = self._number + 1 - UNTAKEN_ROUNDS_TO_ALARM
        if self.confirmed:
            return set()
        rows = self._journal.deliveries(since)
        if len({row.round for row in rows}) < UNTAKEN_ROUNDS_TO_ALARM:
            return set()
        return set(self._runs) - {row.run for row in rows if row.done}

    async def _send_each(self, runs: list[int]) -> None:
        """Until one fails. The commit before each POST also records how the last one went."""
        fault = None
        try:
            for run in runs:
                if fault := await self._send(run):
                    break
        except asyncio.CancelledError:
            self._record()
            raise
        self._record()
        self._checkpoint("marked")
        if fault is not None:
            self._failures += 1
            if self._failures >= FAILURES_TO_ALARM:
                self._monitor.alarm(f"run {run}", f"the server keeps refusing run {run}: {fault}")
            wait = backoff(self._backoff, self._failures, fault.retry_after)
            self._monitor.retrying(f"POST of run {run}", str(fault), wait)
            await self._brake.sleep(wait)

    async def _send(self, run: int) -> Fault | None:
        """Try one POST."""
        answer, fault = self._writer.write(self._answers, run), None
        with self._brake.held():
            self._tries[run] += 1
            self._record()
            self._checkpoint("tried")
            try:
                await self._client.submit(run, answer, len(self._answers.nicks))
            except Fault as error:
                fault = error
            self._checkpoint("posted")
        self._sightings, self._sent_at = 0, time.monotonic()
        if fault is None:
            self._done[run], self._failures = True, 0
            self._monitor.clear(f"run {run}")
        elif not fault.arrived:
            self._tries[run] -= 1
        return fault

    def _record(self) -> None:
        self._journal.mark_deliveries(self._number, self._tries, self._done)

    async def _wait_for_advance(self) -> None:
        self._monitor.doing = f"waiting for the server to leave round {self._number}"
        if self._sightings >= POLLS_TO_ALARM:
            self._monitor.alarm(
                "standing",
                f"the server took every answer but stays at round {self._number}. The team may "
                "have registered more runs than ERISK_RUNS, or users may be missing from the "
                "answers (see --join-users and --resend)",
            )
        await self._brake.sleep(backoff(self._backoff, self._sightings - 3))
