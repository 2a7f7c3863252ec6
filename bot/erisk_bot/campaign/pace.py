"""Waiting between tries, and stopping at a safe point."""

import asyncio
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager

import structlog

LONGEST_WAIT = 60  # times the first

log = structlog.get_logger()


def backoff(first: float, failures: int, at_least: float = 0) -> float:
    """Seconds to wait after so many failures in a row: doubling, capped and jittered."""
    doubled = min(2.0 ** min(failures - 1, 16), LONGEST_WAIT)
    return max(first * doubled * random.uniform(0.8, 1), at_least)


class Brake:
    """Stops a task. All points are safe but one: a POST in flight, which would be left in doubt."""

    def __init__(self) -> None:
        self.pulled = False
        self._held = False
        self._task: asyncio.Task[object] | None = None

    @contextmanager
    def fitted(self) -> Iterator[None]:
        """To the current task, which gets CancelledError once the brake is pulled."""
        self._task = asyncio.current_task()
        try:
            yield
        finally:
            self._task = None

    def pull(self) -> None:
        """May be called from any thread, or from a signal handler."""
        self.pulled = True
        if task := self._task:
            task.get_loop().call_soon_threadsafe(self._cancel)

    def check(self) -> None:
        if self.pulled:
            raise asyncio.CancelledError

    @contextmanager
    def held(self) -> Iterator[None]:
        self.check()
        self._held = True
        try:
            yield
        finally:
            self._held = False

    async def sleep(self, seconds: float) -> None:
        self.check()
        await asyncio.sleep(seconds)

    def block(self, seconds: float) -> None:
        """Sleep outside the event loop, until the brake is pulled at the latest."""
        until = time.monotonic() + seconds
        while not self.pulled and (left := until - time.monotonic()) > 0:
            time.sleep(min(left, 0.05))

    def _cancel(self) -> None:
        if self._held:
            log.warning("stopping after this POST; to stop now would leave its answer in doubt")
        elif self._task:
            self._task.cancel()
