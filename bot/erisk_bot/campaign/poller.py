"""Asking for the current round until the server gives it."""

import time

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from erisk_bot.campaign.monitor import FAILURES_TO_ALARM, Monitor
from erisk_bot.campaign.pace import Brake, backoff
from erisk_bot.protocol.client import Client
from erisk_bot.protocol.http import Fault
from erisk_bot.protocol.wire import Round
from erisk_runs import InputError

GRACE_SECONDS = 4  # for a mock server that was started at the same moment


class Poller:
    def __init__(self, client: Client, monitor: Monitor, brake: Brake, begun: bool) -> None:
        self._client, self._monitor, self._brake = client, monitor, brake
        self._settings_proven = begun
        self._rejections: list[float] = []  # when each of an unbroken series came
        self._retrying = AsyncRetrying(
            retry=retry_if_exception_type(Fault), wait=self._after_fault, sleep=brake.sleep
        )

    async def poll(self) -> Round | None:
        """The current round, or None for `[]`."""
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
