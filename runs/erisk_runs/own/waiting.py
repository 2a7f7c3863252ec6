"""Waiting for async code from code that is not, also where an event loop is already running."""

import asyncio
import inspect
import threading
from functools import cache
from typing import Any


def resolved(result: Any) -> Any:
    """A result, awaited if it has to be."""
    if not inspect.iscoroutine(result):
        return result
    future = asyncio.run_coroutine_threadsafe(result, _loop())
    try:
        return future.result()
    finally:
        future.cancel()


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """One loop for the life of the process, so that clients and semaphores outlive a round."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="async scorers", daemon=True).start()
    return loop
