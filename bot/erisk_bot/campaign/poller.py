"""Asking the server until it gives a round that can be played."""

import time
from itertools import count

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from erisk_bot.campaign.guards import numbered, out_of_step
from erisk_bot.campaign.ledger import Ledger
from erisk_bot.campaign.monitor import FAILURES_TO_ALARM, Monitor
from erisk_bot.campaign.options import Options
from erisk_bot.campaign.pace import Brake, backoff
from erisk_bot.journal.reader import JournalReader
from erisk_bot.protocol.client import Client
from erisk_bot.protocol.http import Fault
from erisk_bot.protocol.wire import Round
from erisk_runs import InputError

GRACE_SECONDS = 4  # for a mock server that was started at the same moment
ASKINGS = 4  # for a round with an odd item, or one that a new journal cannot begin with
ASKINGS_AFTER_A_SKIP = 9


class Poller:
    def __init__(
        self,
        client: Client,
        journal: JournalReader,
        options: Options,
        monitor: Monitor,
        brake: Brake,
    ) -> None:
        self._client, self._journal, self._options = client, journal, options
        self._monitor, self._brake = monitor, brake
        self._settings_proven = journal.last_round() is not None
        self._rejections: list[float] = []  # when each of an unbroken series came
        self._retrying = AsyncRetrying(
            retry=retry_if_exception_type(Fault), wait=self._after_fault, sleep=brake.sleep
        )

    async def current_round(self, ledger: Ledger) -> Round | None:
        """The ledger's round or the one after it, or None for `[]`."""
        for asked in count(1):
            if (round := await self._poll()) is None:
                return None
            round = numbered(round, self._journal, self._options)
            if cause := out_of_step(round.number, ledger, self._options):
                self._object(cause, round.number, ledger, asked)
            elif not (cause := _worth_asking_again(round, ledger, asked)):
                break
            wait = backoff(self._client.settings.backoff_seconds, asked - 1)
            self._monitor.retrying("GET", cause, wait)
            await self._brake.sleep(wait)
        self._monitor.clear("step")
        return round

    def _object(self, refusal: str, number: int, ledger: Ledger, asked: int) -> None:
        """An earlier round may be a cache's stale copy, which passes. A skip is for good."""
        if number > ledger.number and asked >= (ASKINGS_AFTER_A_SKIP if ledger.begun else ASKINGS):
            raise InputError(refusal)
        if asked >= FAILURES_TO_ALARM:
            self._monitor.alarm("step", refusal)

    async def _poll(self) -> Round | None:
        self._brake.check()
        round: Round | None = await self._retrying(self._client.get_round)
        self._settings_proven, self._rejections = True, []
        self._monitor.clear("server")
        return round

    def _after_fault(self, state: RetryCallState) -> float:
        fault = state.outcome and state.outcome.exception()
        assert isinstance(fault, Fault)
        settings = self._client.settings
        problem = fault.explained(settings.url)
        wait = backoff(settings.backoff_seconds, state.attempt_number, fault.retry_after)
        if not self._settings_proven:
            self._rejections = [*self._rejections, time.monotonic()] if fault.advice else []
            if (
                len(self._rejections) >= 2
                and time.monotonic() - self._rejections[0] > GRACE_SECONDS
            ):
                raise InputError(problem)
            wait = min(wait, 1.5) if fault.advice else wait
        elif fault.advice and state.attempt_number >= FAILURES_TO_ALARM:
            self._monitor.alarm("server", problem)
        if state.attempt_number >= 2 * FAILURES_TO_ALARM and not self._rejections:
            self._monitor.alarm("server", problem)
        self._monitor.retrying("GET", str(fault), wait)
        return wait


def _worth_asking_again(round: Round, ledger: Ledger, asked: int) -> str | None:
    if not (round.writings or ledger.begun):
        return "a first round without a user"
    if round.oddities and round.number != ledger.number and asked < ASKINGS:
        return f"an odd item ({round.oddities[0]})"
    return None
