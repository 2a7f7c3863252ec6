"""Waiting for async code from code that is not, also where an event loop is already running."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable
from functools import cache
from typing import Any


def resolved(result: Any) -> Any:
    """A result, awaited if it has to be."""
    if not inspect.isawaitable(result):
        return result
    future = asyncio.run_coroutine_threadsafe(_guarded(result), _loop())
    try:
        return future.result()
    finally:
        future.cancel()


async def _guarded(result: Awaitable[Any]) -> Any:
    try:
        return await result
    except SystemExit as error:  # it would end the loop, and every later call would hang
        raise RuntimeError("it called exit") from error


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """One loop for the life of the process, so that clients and semaphores outlive a round."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="async scorers", daemon=True).start()
    return loop
