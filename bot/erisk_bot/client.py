"""One request to the server at a time, each with a deadline and none retried here."""

import asyncio
import time
from email.utils import mktime_tz, parsedate_tz
from urllib.parse import quote

import httpx

from erisk_bot import logs, wire
from erisk_bot.settings import USUAL_ROUNDS, Settings

LARGEST_REPLY = 200 * 2**20  # real rounds reach 10 MB
LONGEST_RETRY_AFTER = 3600
CONNECT_SECONDS = 10


class Fault(Exception):
    """A request that did not succeed. The message holds neither the URL nor the reply."""

    def __init__(
        self, cause: str, *, arrived: bool = True, advice: str = "", retry_after: float = 0
    ) -> None:
        super().__init__(logs.redact(cause))
        self.arrived = arrived  # whether the server may have acted on the request
        self.advice = advice  # given when wrong settings would cause just this
        self.retry_after = retry_after

    def explained(self, url: str) -> str:
        return f"{url} gives {self}" + (f": {self.advice}" if self.advice else "")


class Client:
    def __init__(self, settings: Settings, transport: httpx.AsyncBaseTransport | None = None):
        token = settings.token.get_secret_value()
        logs.hide(token)
        self.settings = settings
        self.expected_rounds = settings.expected_rounds or USUAL_ROUNDS[settings.feed]
        path = quote(token, safe="+=")
        self._round_url = httpx.URL(f"{settings.url}/get{settings.feed}/{path}")
        self._answer_urls = [
            httpx.URL(f"{settings.url}/submit/{path}/{run}") for run in range(settings.runs)
        ]
        self._get_seconds = settings.get_seconds
        self._http = httpx.AsyncClient(
            transport=transport,
            timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),
            follow_redirects=False,
            trust_env=not settings.on_loopback,  # a proxy has no way to our own machine
            # A server that closes an idle connection under a POST would put the answer in doubt.
            limits=httpx.Limits(keepalive_expiry=1),
        )

    async def close(self) -> None:
        await self._http.aclose()

    async def get_round(self) -> wire.Round | None:
        """The current round, or None for `[]`. A deadline that is missed doubles for next time."""
        began = time.monotonic()
        try:
            body = await self._request(httpx.Request("GET", self._round_url), self._get_seconds)
            return wire.read_round(body, self.settings.feed)
        except wire.Malformed as error:
            raise Fault(str(error), advice="check ERISK_URL and ERISK_FEED") from None
        finally:
            if time.monotonic() - began > self._get_seconds / 2:
                longest = max(self.settings.post_seconds, self.settings.get_seconds)
                self._get_seconds = min(2 * self._get_seconds, longest)

    async def submit(self, run: int, answer: bytes, users: int) -> None:
        """Returns only when the server has stored the answer."""
        headers = {"content-type": "application/json"}
        request = httpx.Request("POST", self._answer_urls[run], content=answer, headers=headers)
        body = await self._request(request, self.settings.post_seconds)
        if body == answer or body.strip() in {b"", b"null"}:
            return
        try:
            stored = wire.parse(body)
        except wire.Malformed as error:
            raise Fault(str(error)) from None
        if stored == []:
            raise Fault("the server stored nothing, as it does when users are missing")
        if not isinstance(stored, list) or len(stored) < users:
            raise Fault("a reply that does not list the stored decisions")

    async def _request(self, request: httpx.Request, seconds: float) -> bytes:
        request.headers.update({"accept": "application/json", "user-agent": "erisk-bot"})
        try:
            async with asyncio.timeout(seconds):
                response = await self._http.send(request, stream=True)
                try:
                    _check_status(response)
                    self._take_hint(response)
                    return await _body(response)
                finally:
                    await response.aclose()
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            cause = f"no connection ({str(error) or type(error).__name__})"
            raise Fault(cause, arrived=False, advice="check ERISK_URL and the network") from None
        except TimeoutError:
            raise Fault(f"no reply within {seconds:g} s") from None
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            advice = "check that ERISK_URL is a web server's, and its http or https"
            raise Fault(f"a lost reply ({type(error).__name__})", advice=advice) from None

    def _take_hint(self, response: httpx.Response) -> None:
        hint = response.headers.get(wire.ROUNDS_HEADER, "")
        if hint.isdecimal() and len(hint) < 9 and not self.settings.expected_rounds:
            self.expected_rounds = int(hint)


def _check_status(response: httpx.Response) -> None:
    status = response.status_code
    if response.is_success:
        return
    advice = ""
    if 300 <= status < 400:
        advice = "redirects are not followed, so set ERISK_URL to the server's own address"
    elif status in {401, 403}:
        advice = "the server refuses the token; check ERISK_TOKEN"
    elif status < 500 and status not in {408, 429}:
        advice = "check ERISK_URL, ERISK_TOKEN and ERISK_FEED"
    wait = _retry_after(response.headers.get("retry-after", ""))
    raise Fault(f"HTTP {status}", arrived=status != 429, advice=advice, retry_after=wait)


def _retry_after(header: str) -> float:
    try:
        seconds = float(header)
    except ValueError:
        date = parsedate_tz(header)
        seconds = mktime_tz(date) - time.time() if date else 0
    return min(seconds, LONGEST_RETRY_AFTER) if seconds > 0 else 0


async def _body(response: httpx.Response) -> bytes:
    body, announced = bytearray(), int(response.headers.get("content-length", 0))
    async for chunk in response.aiter_bytes():
        body += chunk
        if max(announced, len(body)) > LARGEST_REPLY:
            raise Fault(f"a reply of over {LARGEST_REPLY >> 20} MB", advice="check ERISK_URL")
    return bytes(body)
