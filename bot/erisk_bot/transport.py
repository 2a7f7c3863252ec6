"""HTTP to one server: each request has a deadline, and what goes wrong leaves as a `Fault`."""

import asyncio
import ssl
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from functools import cache, cached_property, partial
from typing import NamedTuple
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx
from yarl import URL

from erisk_bot import logs

LARGEST_REPLY = 200 * 2**20  # real rounds reach 10 MB
LONGEST_RETRY_AFTER = 3600
CONNECT_SECONDS = 10
IDLE_SECONDS = 1  # a server that closed an idle connection under a POST would put it in doubt
_LOSSES = aiohttp.ClientConnectionError, OSError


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


class Reply(NamedTuple):
    headers: Mapping[str, str]
    body: bytes


class Transport:
    """On aiohttp, which takes less time for a request than httpx, and never repeats a POST."""

    def __init__(self, base_url: str, use_proxy: bool) -> None:
        self._base = URL(base_url)
        self._url = cache(partial(self._base.joinpath, encoded=True))
        self._proxy = _proxy_for(self._base) if use_proxy else None

    async def request(self, path: str, seconds: float, answer: bytes | None = None) -> Reply:
        """A GET, or a POST of `answer`. The path is quoted already."""
        await _notice_hang_ups()
        try:
            async with (
                asyncio.timeout(seconds),
                self._session.request(
                    "GET" if answer is None else "POST",
                    self._url(path),
                    data=answer and aiohttp.BytesPayload(answer, content_type="application/json"),
                    allow_redirects=False,
                ) as response,
            ):
                _check_status(response)
                return Reply(response.headers, await _body(response))
        except aiohttp.ClientConnectorError as error:
            raise _unconnected(error.__cause__ or error) from None
        except aiohttp.ConnectionTimeoutError:
            raise _unreachable(f"none within {CONNECT_SECONDS} s") from None
        except aiohttp.ClientHttpProxyError as error:
            raise _unreachable(f"HTTP {error.status} from the proxy") from None
        except TimeoutError:
            raise Fault(f"no reply within {seconds:g} s") from None
        except aiohttp.ClientPayloadError:
            raise Fault("a reply that is cut off or damaged") from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            cause = "a lost reply" if isinstance(error, _LOSSES) else "a reply that is not HTTP"
            advice = "check that ERISK_URL is a web server's, and whether it takes http or https"
            raise Fault(f"{cause} ({type(error).__name__})", advice=advice) from None

    async def close(self) -> None:
        await self._session.close()

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        """Made late, as it belongs to the running event loop."""
        trust = self._base.scheme == "http" or httpx.create_ssl_context()  # certifi's or the user's
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=trust, keepalive_timeout=IDLE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"accept": "application/json", "user-agent": "erisk-bot"},
            proxy=self._proxy,
            timeout=aiohttp.ClientTimeout(connect=CONNECT_SECONDS),
        )


def _proxy_for(url: URL) -> str | None:
    """From the environment. aiohttp's own way would also send the passwords in ~/.netrc."""
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(url.host or ""):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


async def _notice_hang_ups() -> None:
    """Two turns of the event loop let it see that the server has closed the last connection."""
    await asyncio.sleep(0)
    await asyncio.sleep(0)


def _unconnected(error: BaseException) -> Fault:
    if isinstance(error, ssl.SSLCertVerificationError):
        advice = "if you trust the server, name its certificate in SSL_CERT_FILE"
        return _unreachable(f"{error.reason}, {error.verify_message}", advice)
    if isinstance(error, ssl.SSLError):
        return _unreachable(f"TLS fails, {error.reason}", "check that the server takes https")
    return _unreachable("refused" if isinstance(error, ConnectionRefusedError) else str(error))


def _unreachable(cause: str, advice: str = "check ERISK_URL and the network") -> Fault:
    return Fault(f"no connection ({cause})", arrived=False, advice=advice)


def _check_status(response: aiohttp.ClientResponse) -> None:
    status = response.status
    if 200 <= status < 300:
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


async def _body(response: aiohttp.ClientResponse) -> bytes:
    chunks, size = [], 0
    async for chunk in response.content.iter_any():
        chunks.append(chunk)
        size += len(chunk)
        if max(response.content_length or 0, size) > LARGEST_REPLY:
            raise Fault(f"a reply of over {LARGEST_REPLY >> 20} MB", advice="check ERISK_URL")
    return b"".join(chunks)
