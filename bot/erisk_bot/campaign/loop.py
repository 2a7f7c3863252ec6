"""The campaign loop. Nothing is sent before it is committed, and nothing committed is redone."""

import asyncio
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

import structlog
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from erisk_bot.campaign.delivery import Delivery
from erisk_bot.campaign.ending import Ending
from erisk_bot.campaign.entry import Entry
from erisk_bot.campaign.guards import numbered, out_of_step
from erisk_bot.campaign.monitor import Monitor
from erisk_bot.campaign.options import Options
from erisk_bot.campaign.pace import Brake, backoff
from erisk_bot.campaign.poller import Poller
from erisk_bot.campaign.worker import Worker
from erisk_bot.conventions import Exit, Failure
from erisk_bot.journal.status import rounds_played
from erisk_bot.journal.writer import Journal
from erisk_bot.protocol.client import Client
from erisk_bot.protocol.http import Fault
from erisk_bot.protocol.wire import Round
from erisk_runs import InputError
from erisk_runs.core.engine import Outcome
from erisk_runs.core.recovery import StageFailure
from erisk_runs.support.errors import some

FAILURES_TO_CARRY_ON = 3
ASKINGS_AFTER_THE_END = 3  # the server may well be gone by then

log = structlog.get_logger()


class Campaign:
    def __init__(
        self,
        entry: Entry,
        journal: Journal,
        client: Client,
        options: Options,
        brake: Brake,
        checkpoint: Callable[[str], None] = lambda step: None,
    ) -> None:
        """`checkpoint` is called between any two effects, which is where simulations crash."""
        self._entry, self._journal, self._client, self._options = entry, journal, client, options
        self._brake, self._checkpoint = brake, checkpoint
        self._backoff = client.settings.backoff_seconds
        self._first, self._last = journal.first_round() or 0, journal.last_round()
        self._engine = entry.engine(journal)
        self._monitor = Monitor(journal, client.settings)
        self._poller = Poller(client, journal, options, self._monitor, brake)
        self._ending = Ending(client, journal, self._monitor, brake)
        self._delivery = Delivery(client, journal, self._monitor, brake, checkpoint)
        self._worker = Worker()
        self._carrying_on = False
        self._askings_to_open = 0

    async def play(self) -> Exit:
        """Play until the server ends the campaign or the brake is pulled."""
        with closing(self._monitor), closing(self._worker):
            watch = asyncio.create_task(self._monitor.watch())
            try:
                with self._brake.fitted():
                    if self._journal.fact("finished") and not await self._reopened():
                        log.info("this journal's campaign had ended already; nothing was played")
                        return Exit.FINISHED
                    self._start()
                    ending = await self._play_rounds()
            except asyncio.CancelledError:
                if not self._brake.pulled:
                    raise Failure("something cancelled the campaign; start again") from None
                ending = Exit.STOPPED
            finally:
                watch.cancel()
                await self._client.close()
            facts: dict[str, Any] = {"finished": ending is Exit.FINISHED}
            if ending is Exit.FINISHED:
                facts["expected_rounds"] = self._ending.expected_rounds(self._first)
            self._journal.note(ending.name.lower(), self._last, facts)
            return ending

    def _start(self) -> None:
        stall_seconds = self._client.settings.stall_seconds
        facts = {"started_at": time.time(), "stall_seconds": stall_seconds, "alarms": {}}
        self._journal.note("start", self._last, facts | {"finished": False})
        log.info("starting" if self._last is None else "resuming", after_round=self._last)
        known = len(self._engine.answers.nicks)
        self._engine.add_users(self._options.join_users)
        if self._last is not None:
            if len(self._engine.answers.nicks) > known:
                self._journal.widen_answers(self._last, self._engine.answers)
            self._delivery.resume(self._engine.answers, self._options.resend)

    async def _reopened(self) -> bool:
        """Whether a server that had ended the campaign offers a round after all."""
        for attempt in range(ASKINGS_AFTER_THE_END):
            try:
                round = await self._client.get_round()
            except Fault as fault:
                log.warning("cannot ask whether the ended campaign goes on", cause=str(fault))
                await self._brake.sleep(backoff(self._backoff, attempt - 1))
                continue
            if round is None:
                return False
            number = numbered(round, self._journal, self._options).number
            if refusal := out_of_step(number, self._delivery.ledger, self._options):
                raise InputError(f"{self._journal.path} holds a finished campaign, and {refusal}")
            return True
        return False

    async def _play_rounds(self) -> Exit:
        played = 0
        while round := await self._current_round():
            self._checkpoint("polled")
            if round.number != self._last:
                if self._last is not None:
                    self._delivery.settle(round.number)
                if played == self._options.max_rounds:
                    return Exit.STOPPED
                await self._answer(round)
                played += 1
            await self._delivery.proceed()
        ledger = self._delivery.ledger
        if ledger.untried:
            log.warning("the server ended the campaign with answers unsent", round=self._last)
        end = self._ending.expected_rounds(self._first) - rounds_played(self._first, -1)
        self._monitor.misfiled(ledger.misfiled(following=end))
        return Exit.FINISHED

    async def _current_round(self) -> Round | None:
        """The last round or the one after it; None once the campaign has surely ended."""
        while (round := await self._poller.current_round(self._delivery.ledger)) is None:
            if self._last is None:
                await self._wait_for_opening()
            elif await self._ending.is_sure(self._first, self._delivery.ledger):
                return None
        self._ending.goes_on()
        return round

    async def _wait_for_opening(self) -> None:
        if not self._askings_to_open:
            self._monitor.doing = "waiting for the server to open the campaign"
            log.info(self._monitor.doing)
        self._askings_to_open += 1
        await self._brake.sleep(backoff(self._backoff, self._askings_to_open - 2))

    async def _answer(self, round: Round) -> None:
        received_at = time.time()
        outcome = await self._decide(round)
        self._checkpoint("decided")
        ledger, tries = self._delivery.upcoming(round.number)
        facts = ledger.facts
        if self._last is None:
            self._first = round.number
            facts["entry"] = self._entry.facts(self._journal.path, self._client.settings)
        facts["expected_rounds"] = expected = self._ending.expected_rounds(self._first)
        self._journal.commit_round(round.number, outcome, received_at, facts, tries, round.oddities)
        self._checkpoint("committed")
        self._engine.adopt(outcome)
        self._last = round.number
        self._delivery.begin(ledger, outcome.answers)
        if round.oddities:
            log.warning("played with odd items", round=round.number, items=some(round.oddities))
        self._monitor.committed(round.number, outcome, expected)

    async def _decide(self, round: Round) -> Outcome:
        """Keep trying a stage that fails widely: the server will wait, and answers are final."""
        self._monitor.doing = f"scoring round {round.number}"
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(StageFailure),
            wait=self._after_failure,
            sleep=self._brake.sleep,
        )
        outcome: Outcome = await retrying(self._attempt, round)
        if not (self._carrying_on and outcome.skips):
            self._carrying_on = False
            self._monitor.clear("runs")
        return outcome

    async def _attempt(self, round: Round) -> Outcome:
        play = partial(self._engine.play, round.writings, carry_on=self._carrying_on)
        return await self._worker.do(play)

    def _after_failure(self, state: RetryCallState) -> float:
        cause = str(state.outcome and state.outcome.exception())
        wait = backoff(self._backoff, state.attempt_number)
        self._monitor.retrying("scoring", cause, wait)
        if state.attempt_number >= FAILURES_TO_CARRY_ON:
            self._carrying_on = self._options.carry_on
            self._monitor.alarm(
                "runs",
                f"{cause}. `erisk-bot check` shows the error in full; once the code is fixed, "
                "start again with --accept-changes",
            )
        return wait
