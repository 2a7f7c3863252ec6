"""Getting a committed round's answers stored exactly once.

An answer carries no round number, so one sent again after the round has advanced is filed under
the wrong round. Each run is therefore untried, in doubt or done, as the journal says, and a
doubtful one is sent again only after the server has shown that it still waits.
"""

import asyncio
import time
from collections.abc import Callable

import structlog

from erisk_bot.campaign.ledger import Ledger
from erisk_bot.campaign.monitor import FAILURES_TO_ALARM, Monitor
from erisk_bot.campaign.pace import Brake, backoff
from erisk_bot.journal.writer import Journal
from erisk_bot.protocol import wire
from erisk_bot.protocol.client import Client
from erisk_bot.protocol.http import Fault
from erisk_runs.core.engine import Answers

SIGHTINGS_TO_RESEND = 5  # GETs that show the round still standing
POLLS_TO_ALARM = 10
UNTAKEN_ROUNDS_TO_ALARM = 3
LONGEST_LAG = 60
# In units of ERISK_BACKOFF_SECONDS:
AT_WORK = 120  # how long the server is given to store an answer that it gave no reply to
WATCH = 3600  # how long a resent run keeps going last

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
        self._writer = wire.AnswerWriter()
        self._backoff = client.settings.backoff_seconds
        self._lag: float = journal.fact("lag") or 0  # the longest seen before a round advanced
        self.begin(Ledger.read(journal, client.settings.runs), Answers.empty(0))

    def begin(self, ledger: Ledger, answers: Answers) -> None:
        self.ledger, self._answers = ledger, answers
        self._failures = 0
        self._sightings = -1  # the GET that brought the round is too old to count
        self._sent_at, self._stood_for = time.monotonic(), 0.0

    def resume(self, answers: Answers, resend: bool) -> None:
        ledger, self._answers = self.ledger, answers
        longest = time.time() + AT_WORK * self._backoff
        crashed = ledger.doubtful and ledger.ended < sum(ledger.tries)
        ledger.busy_until = longest if crashed else min(ledger.busy_until, longest)
        ledger.ended = sum(ledger.tries)
        self._record()
        if resend:
            ledger.done = [False for _ in ledger.done]

    def upcoming(self, number: int) -> tuple[Ledger, list[int]]:
        """A new round's ledger, and the tries that can go into the journal with the round.

        They count its first POST. A stop before that takes it back, as `_send_each` records the
        true count.
        """
        ledger = self.ledger.next(number, time.time(), WATCH * self._backoff)
        first = ledger.untried[:1]
        return ledger, [int(run in first) for run in range(len(ledger.tries))]

    async def proceed(self) -> None:
        """Do what is safe now that a GET has shown this round. A GET must come next."""
        ledger = self.ledger
        self._monitor.doing = f"delivering round {ledger.number}"
        if untried := ledger.untried:
            await self._send_each(untried)
            return
        self._sightings += 1
        if not self._sightings:
            return
        if all(ledger.done):
            await self._wait_for_advance()
        elif pause := self._pause():
            await self._brake.sleep(pause)
        else:
            if ledger.tries[run := ledger.most_wanted]:
                log.warning("resending; a duplicate is possible", round=ledger.number, run=run)
                self._journal.note("resend", ledger.number, run=run, in_doubt=len(ledger.doubtful))
            await self._send_each([run])

    def settle(self, following: int) -> None:
        """The server has moved on: learn how long it takes to, and see what it went without."""
        self._monitor.clear("standing")
        if min(self._stood_for, LONGEST_LAG) > self._lag:
            self._lag = min(self._stood_for, LONGEST_LAG)
            self._journal.set_facts(lag=self._lag)
        self._monitor.misfiled(self.ledger.misfiled(following))
        for run in self._untaken_runs():
            self._monitor.alarm(
                f"run {run}",
                f"rounds advance, but the server has not confirmed run {run} for "
                f"{UNTAKEN_ROUNDS_TO_ALARM} rounds; were fewer runs registered than ERISK_RUNS?",
            )

    def _pause(self) -> float:
        """How long to wait before looking again, or 0 once the server surely wants an answer."""
        ledger, wait = self.ledger, backoff(self._backoff, self._sightings)
        lagging = 4 * self._lag - (time.monotonic() - self._sent_at)
        if ledger.waiting and not ledger.suspects:  # a run that is only watched costs one GET
            return min(wait, max(lagging, 0))
        if self._sightings < SIGHTINGS_TO_RESEND:
            return wait
        busy = ledger.busy_until - time.time()
        if busy > 0 and self._sightings == SIGHTINGS_TO_RESEND:
            log.info("the server may still be at work on an answer", wait=round(busy, 2))
        return min(wait, max(lagging, busy, 0))

    def _untaken_runs(self) -> set[int]:
        if all(self.ledger.done):
            return set()
        rows = self._journal.deliveries(self.ledger.number + 1 - UNTAKEN_ROUNDS_TO_ALARM)
        if len({row.round for row in rows}) < UNTAKEN_ROUNDS_TO_ALARM:
            return set()
        return {row.run for row in rows} - {row.run for row in rows if row.done}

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
        ledger, order = self.ledger, self.ledger.order
        answer, fault = self._writer.write(self._answers, run), None
        with self._brake.held():
            ledger.tries[run] += 1
            ledger.order = [*(other for other in order if other != run), run]
            self._record()
            self._checkpoint("tried")
            try:
                await self._client.submit(run, answer, len(self._answers.nicks))
            except Fault as error:
                fault = error
            self._checkpoint("posted")
        self._sightings, self._sent_at = 0, time.monotonic()
        if fault is None:
            ledger.done[run], self._failures = True, 0
            self._monitor.clear(f"run {run}")
        elif fault.arrived:
            if fault.refused and ledger.tries[run] == 1:
                ledger.refused.append(run)
            at_work = 0 if fault.refused else AT_WORK * self._backoff
            ledger.busy_until = max(ledger.busy_until, time.time() + at_work)
        else:
            ledger.tries[run], ledger.order = ledger.tries[run] - 1, order
        ledger.ended = sum(ledger.tries)
        return fault

    def _record(self) -> None:
        ledger = self.ledger
        self._journal.mark_deliveries(ledger.number, ledger.tries, ledger.done, ledger.facts)

    async def _wait_for_advance(self) -> None:
        number, self._stood_for = self.ledger.number, time.monotonic() - self._sent_at
        self._monitor.doing = f"waiting for the server to leave round {number}"
        if self._sightings >= POLLS_TO_ALARM:
            self._monitor.alarm(
                "standing",
                f"the server took every answer but stays at round {number}. The team may "
                "have registered more runs than ERISK_RUNS, or users may be missing from the "
                "answers (see --join-users and --resend)",
            )
        await self._brake.sleep(backoff(self._backoff, self._sightings - 3))
