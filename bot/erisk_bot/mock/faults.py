"""ASGI middleware that puts seeded mishaps between a client and the mock."""

import asyncio
import html
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any

import orjson
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from erisk_bot.mock.behaviour import Behaviour, Mishap
from erisk_bot.mock.rules import MockCampaign
from erisk_bot.protocol.wire import KEYS
from erisk_bot.settings import Feed

MOST_STRAYS = 2  # in a row
SPELLS = {Mishap.EMPTY_SPELL, Mishap.STALE, Mishap.RENAMED}
ONLY_GETS = {*SPELLS, Mishap.ODD_ITEM}
ONLY_POSTS = {Mishap.GATEWAY_TIMEOUT, Mishap.LATE_STORE}


class Faults:
    def __init__(self, app: ASGIApp, behaviour: Behaviour, number: Callable[[], int]) -> None:
        """`number` gives the round that the server is in."""
        self.app, self.behaviour, self._number = app, behaviour, number
        self.counts: Counter[Mishap] = Counter()
        self._draw = random.Random(behaviour.seed)
        self._down_until = 0.0
        self._strays = 0
        self._spell: Mishap | None = None
        self._spell_until = 0.0
        self._odd_round: int | None = None
        self._at_work: set[asyncio.Task[None]] = set()
        self._stuck: dict[str, tuple[int, Callable[[], Awaitable[None]]]] = {}  # by path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        arrived_in = self._number()
        for path, (number, store) in list(self._stuck.items()):
            if path == scope["path"] or number != self._number():
                del self._stuck[path]
                await store()
        try:
            if time.monotonic() < self._down_until:
                await _page(scope, 503)(scope, receive, send)
            elif mishap := self._next_mishap(scope["method"]):
                self.counts[mishap] += 1
                body = await Request(scope, receive).body()
                await self._misbehave(mishap, scope, body, send, arrived_in)
            else:
                await self.app(scope, receive, send)
        except ClientDisconnect:
            _hang_up(send)

    def garbled(self, campaign: MockCampaign, feed: Feed) -> bytes:
        """The reply to a GET, as the mishaps that last leave it."""
        if time.monotonic() >= self._spell_until:
            self._spell = None
        if self._spell is Mishap.EMPTY_SPELL:
            return b"[]"
        if self._spell is Mishap.STALE:
            return campaign.get_stale(feed)
        body, (nick, text) = campaign.get(feed), KEYS[feed]
        if self._spell is Mishap.RENAMED:
            return body.replace(f'"{text}":'.encode(), b'"text":')
        if self._odd_round != campaign.number or campaign.finished:
            return body
        first, *others = orjson.loads(body)
        odd = [
            [first, first | {nick: None}],
            [first, first | {text: "another"}],
            [{key: value for key, value in first.items() if key != "number"}],
        ]
        return orjson.dumps([*odd[campaign.number % len(odd)], *others])

    def _next_mishap(self, method: str) -> Mishap | None:
        unlucky = self._draw.random() < self.behaviour.fault_rate
        mishap = self._draw.choice(self.behaviour.mishaps) if unlucky else None
        if mishap in (ONLY_POSTS if method == "GET" else ONLY_GETS):
            return None
        if mishap in SPELLS and self._spell:  # a true reply comes between two
            return None
        if method == "GET" and mishap is Mishap.EMPTY:
            self._strays += 1
            return mishap if self._strays <= MOST_STRAYS else None
        if mishap is None:
            self._strays = 0
        return mishap

    async def _misbehave(
        self, mishap: Mishap, scope: Scope, body: bytes, send: Send, arrived_in: int
    ) -> None:
        held: list[Message] = []  # the true reply

        async def receive() -> Message:
            return {"type": "http.request", "body": body}

        async def hold(message: Message) -> None:
            held.append(message)

        async def reply(response: Response) -> None:
            await response(scope, receive, send)

        async def store() -> None:
            await self.app(scope, receive, hold)

        async def store_later() -> None:
            await asyncio.sleep(self.behaviour.busy_seconds)
            await store()

        if mishap in SPELLS:
            self._spell = mishap
            self._spell_until = time.monotonic() + self.behaviour.outage_seconds
        elif mishap is Mishap.ODD_ITEM:
            self._odd_round = arrived_in
        unheard = {Mishap.ERROR_BEFORE, Mishap.RATE_LIMIT, Mishap.LOST_REQUEST, Mishap.EMPTY}
        either = mishap in {Mishap.HTML, Mishap.OUTAGE}
        if mishap not in unheard | ONLY_POSTS and not (either and self._draw.random() < 0.5):
            await store()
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
            case Mishap.GATEWAY_TIMEOUT:
                self._at_work = {task for task in self._at_work if not task.done()}
                self._at_work.add(asyncio.create_task(store_later()))
                await reply(_page(scope, 504))
            case Mishap.LATE_STORE:
                self._stuck[scope["path"]] = arrived_in, store
                await reply(_page(scope, 504))
            case _:
                await asyncio.sleep(self.behaviour.slow_seconds if mishap is Mishap.SLOW else 0)
                for message in held:
                    await send(message)


def _page(scope: Scope, status: int) -> Response:
    return HTMLResponse(f"<h1>Proxy error</h1><p>{html.escape(scope['path'])}</p>", status)


def _hang_up(send: Any) -> None:
    """ASGI cannot drop a connection, so reach for uvicorn's own transport."""
    send.__self__.disconnected = True
    send.__self__.transport.close()
