"""Asking OpenAI-compatible servers, each a limited number of questions at a time."""

import asyncio
from collections import deque
from collections.abc import Sequence
from typing import Any

import httpx
import structlog

from erisk_runs.errors import InputError

Json = dict[str, Any]
CONNECT_SECONDS = 10
TRIES = 3  # of all servers, with no reply between, before the finished replies are given up
PAUSE_SECONDS = 0.5
_HINTS = {
    400: "; is the prompt too long for the model, or does the server need logprobs = 0?",
    401: "; name the variable that holds its key in 'api_key_env'",
    404: "; 'url' usually ends in /v1, and 'model' must be one that it serves",
}

log = structlog.get_logger()


class ServerError(InputError):
    """The message never holds a server's own words, which may quote a writing or a key."""


class Refusal(ServerError):
    """The fault lies with the request, so another server would do no better."""


class Servers:
    def __init__(self, urls: Sequence[str], key: str, concurrency: int, seconds: float) -> None:
        self.urls = [url.rstrip("/") for url in urls]
        self.concurrency, self.seconds = concurrency, seconds
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._client: httpx.AsyncClient | None = None

    async def complete(self, bodies: Sequence[Json]) -> list[Json]:
        """The replies in order. When a server fails, the others take over its share."""
        waiting, replies = deque(range(len(bodies))), {}
        failures: dict[str, ServerError] = {}

        async def work(url: str) -> None:
            while waiting and url not in failures:
                row = waiting.popleft()
                try:
                    replies[row] = await self.request(url, "chat/completions", bodies[row])
                except Refusal:
                    waiting.clear()
                    raise
                except ServerError as error:
                    waiting.appendleft(row)
                    failures[url] = error

        answered_at_stops: list[int] = []
        while waiting:
            if failures.keys() >= set(self.urls):
                answered_at_stops.append(len(replies))
                if answered_at_stops.count(len(replies)) == TRIES:
                    raise ServerError("; ".join(map(str, failures.values())))
                failures.clear()
                await asyncio.sleep(PAUSE_SECONDS)
            workers = (work(url) for _ in range(self.concurrency) for url in self.urls)
            for error in filter(None, await asyncio.gather(*workers, return_exceptions=True)):
                raise error
        for failure in failures.values():
            log.warning("other LLM servers took over", cause=str(failure))
        return [replies[row] for row in range(len(bodies))]

    async def request(self, url: str, path: str, body: Json | None = None) -> Json:
        try:
            async with asyncio.timeout(self.seconds):
                method = "POST" if body else "GET"
                response = await self._open().request(method, f"{url}/{path}", json=body)
            if not response.is_success:
                status = response.status_code
                kind = Refusal if status in {400, 413, 422} else ServerError
                raise kind(f"{url} answered with status {status}{_HINTS.get(status, '')}")
            return dict(response.json())
        except (httpx.HTTPError, TimeoutError) as error:
            raise ServerError(f"no answer from {url} ({type(error).__name__})") from None
        except TypeError, ValueError:
            raise ServerError(f"{url} did not answer with a JSON object") from None

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.aclose()

    def _open(self) -> httpx.AsyncClient:
        self._client = self._client or httpx.AsyncClient(
            headers=self._headers,
            timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),
            # A server may close an idle connection just as it is used again.
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),
            mounts={
                f"all://{host}": None for host in ("localhost", "127.0.0.1", "[::1]")
            },  # no proxy
        )
        return self._client
