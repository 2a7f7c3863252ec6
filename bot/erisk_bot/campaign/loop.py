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
from erisk_bot.campaign.guards import out_of_step
from erisk_bot.campaign.monitor import Monitor
from erisk_bot.campaign.options import Options
from erisk_bot.campaign.pace import Brake, backoff
from erisk_bot.campaign.poller import Poller
from erisk_bot.campaign.worker import Worker
from erisk_bot.entry import Entry
from erisk_bot.exits import Exit
from erisk_bot.journal.writer import Journal
from erisk_bot.protocol.client import Client
from erisk_bot.protocol.http import Fault
from erisk_bot.protocol.wire import Round
from erisk_runs import InputError
from erisk_runs.engine import Outcome
from erisk_runs.recovery import StageFailure

EMPTIES_TO_END = 6
EMPTIES_TO_END_EARLY = 12  # with answers unsent, which a server would normally wait for
ODD_ROUNDS_TO_REFUSE = 3  # one alone may be a cache's stale copy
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
        self._last = journal.last_round()
        self._engine = entry.engine(journal)
        self._monitor = Monitor(journal, client.settings)
        self._poller = Poller(client, self._monitor, brake, begun=self._last is not None)
        self._delivery = Delivery(client, journal, self._monitor, brake, checkpoint)
        self._worker = Worker()
        self._carrying_on = False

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
                ending = Exit.STOPPED
            finally:
                watch.cancel()
                await self._client.close()
            finished = ending is Exit.FINISHED
            self._journal.note(ending.name.lower(), self._last, {"finished": finished})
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
            self._delivery.resume(self._last, self._engine.answers, self._options.resend)

    async def _reopened(self) -> bool:
        """Whether a server that had ended the campaign offers a round after all."""
        for attempt in range(ASKINGS_AFTER_THE_END):
            try:
                round = await self._client.get_round()
            except Fault as fault:
                log.warning("cannot ask whether the ended campaign goes on", cause=str(fault))
                await self._brake.sleep(backoff(self._backoff, attempt - 1))
                continue
            if round and (refusal := out_of_step(round.number, self._last, self._options)):
                raise InputError(f"{self._journal.path} holds a finished campaign, and {refusal}")
            return round is not None
        return False

    async def _play_rounds(self) -> Exit:
        played = 0
        while round := await self._current_round():
            self._checkpoint("polled")
            if round.number != self._last:
                if self._last is not None:
                    self._delivery.settle()
                if played == self._options.max_rounds:
                    return Exit.STOPPED
                await self._answer(round)
                played += 1
            await self._delivery.proceed()
        if self._delivery.untried:
            log.warning("the server ended the campaign with answers unsent", round=self._last)
        return Exit.FINISHED

    async def _current_round(self) -> Round | None:
        """The last round or the one after it; None once the campaign has surely ended."""
        empties = oddities = 0
        while True:
            round = await self._poller.poll()
            if round is None:
                empties += 1
                if self._last is not None and empties >= self._empties_to_end(self._last):
                    return None
                if self._last is None and empties == 1:
                    self._monitor.doing = "waiting for the server to open the campaign"
                    log.info(self._monitor.doing)
            elif refusal := out_of_step(round.number, self._last, self._options):
                oddities += 1
                if oddities == ODD_ROUNDS_TO_REFUSE:
                    raise InputError(refusal)
            else:
                return round
            await self._brake.sleep(backoff(self._backoff, empties + oddities - 2))

    def _empties_to_end(self, last: int) -> int:
        if self._delivery.confirmed and last + 1 == self._client.announced_rounds:
            return 1
        return EMPTIES_TO_END_EARLY if self._delivery.untried else EMPTIES_TO_END

    async def _answer(self, round: Round) -> None:
        received_at = time.time()
        outcome = await self._decide(round)
        self._checkpoint("decided")
        facts: dict[str, Any] = {"expected_rounds": self._client.expected_rounds}
        if self._last is None:
            facts["entry"] = self._entry.facts(self._journal.path, self._client.settings)
        tries = self._delivery.first_tries
        self._journal.commit_round(round.number, outcome, received_at, facts, tries)
        self._checkpoint("committed")
        self._engine.adopt(outcome)
        self._last = round.number
        self._delivery.begin(round.number, outcome.answers)
        self._monitor.committed(round.number, outcome, self._client.expected_rounds)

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
