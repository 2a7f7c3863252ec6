"""A thread for the runs' work, so that the campaign can watch, alarm and stop meanwhile."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any

NAME = "erisk-bot runs"


class Worker:
    """Unlike an executor's thread, it does not keep the process alive for a two-hour round."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._work, name=NAME, daemon=True)
        self._thread.start()

    async def do[T](self, job: Callable[[], T]) -> T:
        future: Future[T] = Future()
        self._jobs.put((job, future))
        return await asyncio.wrap_future(future)

    def close(self) -> None:
        self._jobs.put(None)
        self._thread.join(timeout=0.5)

    def _work(self) -> None:
        for job, future in iter(self._jobs.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(job())
                except BaseException as error:
                    future.set_exception(error)


def abandoned() -> bool:
    """Whether a worker is still busy with a round that nobody waits for."""
    return any(thread.name == NAME for thread in threading.enumerate())
