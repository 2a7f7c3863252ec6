"""The mock as a real HTTP server on loopback."""

import os
import socket
import threading
from collections.abc import Sequence
from typing import Self

import uvicorn
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, Router

from erisk_bot.mock.behaviour import Behaviour
from erisk_bot.mock.faults import Faults
from erisk_bot.mock.rules import MockCampaign
from erisk_bot.protocol.wire import ROUNDS_HEADER
from erisk_bot.settings import Feed
from erisk_runs import InputError, User


def listen(port: int) -> socket.socket:
    """From now on a client is kept waiting, not refused, however long the corpus takes to read."""
    try:
        listener = socket.create_server(("127.0.0.1", port), backlog=128)
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise InputError(f"cannot listen on port {port} ({cause}); try another --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class MockServer:
    """Serves from a thread of its own while it is entered. Port 0 takes any free one."""

    def __init__(
        self,
        users: Sequence[User],
        behaviour: Behaviour | None = None,
        port: int | socket.socket = 0,
        keep: bool = False,
    ) -> None:
        self.behaviour = behaviour or Behaviour()
        self.campaign = MockCampaign(users, self.behaviour, keep)
        routes = [
            Route("/get{feed}/{token:path}", self._get),
            Route("/submit/{token:path}/{run:int}", self._submit, methods=["POST"]),
        ]
        router = Router(routes, redirect_slashes=False)
        self.faults = Faults(router, self.behaviour, lambda: self.campaign.number)
        self._socket = port if isinstance(port, socket.socket) else listen(port)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        config = uvicorn.Config(
            self.faults,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            access_log=False,  # it would hold the token
            log_config=None,
            timeout_graceful_shutdown=1,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=[[self._socket]], daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.should_exit = True
        self._thread.join()
        self._socket.close()

    async def _get(self, request: Request) -> Response:
        feed: Feed = request.path_params["feed"]
        if feed not in {"writings", "discussions"} or self.behaviour.feed not in {None, feed}:
            return _json(404, b'{"error": "no such feed"}')
        if refusal := self._refusal(request):
            return refusal
        body = self.faults.garbled(self.campaign, feed)
        return _json(200, body, {ROUNDS_HEADER: str(self.campaign.end)})

    async def _submit(self, request: Request) -> Response:
        body = await request.body()
        return self._refusal(request) or _json(
            *self.campaign.post(request.path_params["run"], body)
        )

    def _refusal(self, request: Request) -> Response | None:
        if self.behaviour.token in {None, request.path_params["token"]}:
            return None
        return _json(403, b'{"error": "unknown token"}')


def _json(status: int, body: bytes, headers: dict[str, str] | None = None) -> Response:
    return Response(body, status, headers, media_type="application/json")
