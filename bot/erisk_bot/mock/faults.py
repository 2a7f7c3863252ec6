"""ASGI middleware that puts seeded mishaps between a client and the mock."""

import asyncio
import html
import random
import time
from collections import Counter
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from erisk_bot.mock.behaviour import Behaviour, Mishap

MOST_STRAYS = 2  # in a row; many would be the end of the campaign to any client


class Faults:
    def __init__(self, app: ASGIApp, behaviour: Behaviour) -> None:
        self.app, self.behaviour = app, behaviour
        self.counts: Counter[Mishap] = Counter()
        self._draw = random.Random(behaviour.seed)
        self._down_until = 0.0
        self._strays = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if time.monotonic() < self._down_until:
                await _page(scope, 503)(scope, receive, send)
            elif mishap := self._next_mishap(scope["method"]):
                self.counts[mishap] += 1
                await self._misbehave(mishap, scope, await Request(scope, receive).body(), send)
            else:
                await self.app(scope, receive, send)
        except ClientDisconnect:
            _hang_up(send)

    def _next_mishap(self, method: str) -> Mishap | None:
        unlucky = self._draw.random() < self.behaviour.fault_rate
        mishap = self._draw.choice(self.behaviour.mishaps) if unlucky else None
        if method == "GET" and mishap is Mishap.EMPTY:
            self._strays += 1
            return mishap if self._strays <= MOST_STRAYS else None
        if mishap is None:
            self._strays = 0
        return mishap

    async def _misbehave(self, mishap: Mishap, scope: Scope, body: bytes, send: Send) -> None:
        held: list[Message] = []  # the true reply

        async def receive() -> Message:
            return {"type": "http.request", "body": body}

        async def hold(message: Message) -> None:
            held.append(message)

        async def reply(response: Response) -> None:
            await response(scope, receive, send)

        if mishap is Mishap.LATE_STORE:
            await asyncio.sleep(self.behaviour.slow_seconds)
        unheard = {Mishap.ERROR_BEFORE, Mishap.RATE_LIMIT, Mishap.LOST_REQUEST, Mishap.EMPTY}
        either = mishap in {Mishap.HTML, Mishap.OUTAGE}
        if mishap not in unheard and not (either and self._draw.random() < 0.5):
            await self.app(scope, receive, hold)
        match mishap:
            case Mishap.ERROR_BEFORE | Mishap.ERROR_AFTER:
                await reply(_page(scope, self._draw.choice([500, 502, 504])))
            case Mishap.OUTAGE:
                self._down_until = time.monotonic() + self.behaviour.outage_seconds
                await reply(_page(scope, 503))
            case Mishap.RATE_LIMIT:
                wait = str(self.behaviour.retry_after_seconds)
                await reply(Response(status_code=429, headers={"retry-after": wait}))
            case Mishap.HTML:
                await reply(_page(scope, 200))
            case Mishap.EMPTY:
                await reply(Response(b"[]", media_type="application/json"))
            case Mishap.LOST_REQUEST | Mishap.LOST_REPLY:
                _hang_up(send)
            case Mishap.CUT_OFF:
                start, rest = held
                await send(start)
                half = rest["body"][: len(rest["body"]) // 2]
                await send({**rest, "body": half, "more_body": True})
                _hang_up(send)
            case Mishap.SLOW | Mishap.LATE_STORE:
                await asyncio.sleep(self.behaviour.slow_seconds if mishap is Mishap.SLOW else 0)
                for message in held:
                    await send(message)


def _page(scope: Scope, status: int) -> Response:
    return HTMLResponse(f"<h1>Proxy error</h1><p>{html.escape(scope['path'])}</p>", status)


def _hang_up(send: Any) -> None:
    """ASGI cannot drop a connection, so reach for uvicorn's own transport."""
    send.__self__.disconnected = True
    send.__self__.transport.close()
