"""HTTP to one server: each request has a deadline, and what goes wrong leaves as a `Fault`."""

import asyncio
import os
import ssl
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from urllib.request import getproxies

import httpx

from erisk_bot import logs
from erisk_bot.settings import is_loopback
from erisk_runs import InputError
from erisk_runs.support.http import retry_after

LARGEST_REPLY = 200 * 2**20  # real rounds reach 10 MB
CONNECT_SECONDS = 10
IDLE_SECONDS = 1  # a server that closed an idle connection under a POST would put it in doubt
_HEADERS = {"accept": "application/json", "accept-encoding": "gzip", "user-agent": "erisk-bot"}
_GET_HEADERS = httpx.Headers(_HEADERS | {"cache-control": "no-cache"})
_POST_HEADERS = httpx.Headers(_HEADERS | {"content-type": "application/json"})


class Fault(Exception):
    """A request that did not succeed. The message holds neither the URL nor the reply."""

    def __init__(
        self,
        cause: str,
        *,
        arrived: bool = True,
        refused: bool = False,
        advice: str = "",
        retry_after: float = 0,
    ) -> None:
        super().__init__(logs.redact(cause))
        self.arrived = arrived  # whether the server may have acted on the request
        self.refused = refused  # whether it said no, and so is not still at work on it
        self.advice = advice  # given when wrong settings would cause just this
        self.retry_after = retry_after

    def explained(self, url: str) -> str:
        return f"{url} gives {self}" + (f": {self.advice}" if self.advice else "")


class Reply(NamedTuple):
    headers: httpx.Headers
    body: bytes


class Http:
    """Raises InputError at once for a proxy or certificate setting that cannot work."""

    def __init__(self, base_url: str) -> None:
        self._url = cache(lambda path: httpx.URL(f"{base_url}/{path}"))
        self._options = client_options(base_url)
        proxies = _proxies() if self._options["trust_env"] else {}
        self._route = ", ".join(["ERISK_URL", *proxies])
        try:
            _check_addresses(proxies)
            self._client = self._new_client()
        except ImportError:
            raise InputError(
                f"{' or '.join(proxies)} names a SOCKS proxy; run `pip install 'httpx[socks]'`, "
                "or name an http:// proxy"
            ) from None
        except ValueError, httpx.InvalidURL:  # their messages may quote a proxy's password
            raise InputError(
                f"{' or '.join([*proxies, 'NO_PROXY'])} cannot be used: a proxy is spelt "
                "http://HOST:PORT, and NO_PROXY lists hosts with commas between them"
            ) from None

    async def request(self, path: str, seconds: float, answer: bytes | None = None) -> Reply:
        """A GET, or a POST of `answer`. The path is quoted already."""
        deadline, sent = asyncio.timeout(CONNECT_SECONDS), False

        async def trace(event: str, info: dict[str, Any]) -> None:
            nonlocal sent
            sending = event == "http11.send_request_headers.started"
            if sending and info["request"].method != b"CONNECT" and not deadline.expired():
                sent = True
                deadline.reschedule(asyncio.get_running_loop().time() + seconds)

        method, headers = ("GET", _GET_HEADERS) if answer is None else ("POST", _POST_HEADERS)
        request = httpx.Request(  # not built by the client, which would add cookies
            method, self._url(path), headers=headers, content=answer, extensions={"trace": trace}
        )
        try:
            async with deadline:
                return await _read(await self._client.send(request, stream=True))
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            await self.close()  # httpx's pool would keep a tunnel that broke as it opened
            self._client = self._new_client()
            raise (_unanswered(error, seconds) if sent else _unsent(error, self._route)) from None

    async def close(self) -> None:
        await self._client.aclose()

    def _new_client(self) -> httpx.AsyncClient:
        limits = httpx.Limits(max_connections=1, keepalive_expiry=IDLE_SECONDS)
        return httpx.AsyncClient(timeout=None, limits=limits, **self._options)


def client_options(url: str) -> dict[str, Any]:
    """For httpx: no proxy on the way to our own machine, and certificates only for https."""
    secure = urlsplit(url).scheme == "https"
    trusted = _trusted_certificates() if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return {"trust_env": not is_loopback(url), "verify": trusted}


def _trusted_certificates() -> ssl.SSLContext:
    file, folder = os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")
    if not file and folder and not any(Path(f).is_dir() for f in folder.split(os.pathsep)):
        raise InputError(f"SSL_CERT_DIR names {folder}, which is no folder; mend or unset it")
    try:
        return httpx.create_ssl_context()
    except OSError as error:
        raise InputError(
            f"SSL_CERT_FILE names {file}, which gives no certificates ({error.strerror}); "
            "mend or unset it"
        ) from None


def _proxies() -> dict[str, str]:
    """The addresses that httpx will read, by the name of their variable."""
    found = getproxies()
    return {f"{key.upper()}_PROXY": found[key] for key in ("https", "http", "all") if key in found}


def _check_addresses(proxies: dict[str, str]) -> None:
    """httpx takes an address without a host, or with an impossible port, and fails later."""
    for address in proxies.values():
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not parts.hostname or parts.port == 0:
            raise ValueError


async def _read(response: httpx.Response) -> Reply:
    try:
        _check_status(response)
        if response.headers.get("content-encoding", "gzip").lower() not in {"gzip", "identity"}:
            raise Fault("a reply in an encoding that was not asked for")  # it could be of any size
        _check_size(int(response.headers.get("content-length", 0)))
        body = bytearray()
        async for chunk in response.aiter_bytes():
            body += chunk
            _check_size(len(body))
        return Reply(response.headers, bytes(body))
    except httpx.HTTPError, ValueError:
        raise Fault("a reply that is cut off or damaged") from None
    finally:
        await response.aclose()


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
    raise Fault(
        f"HTTP {status}",
        arrived=status not in {407, 429},
        refused=response.is_client_error and status not in {408, 499},  # those two are timeouts
        advice=advice,
        retry_after=retry_after(response.headers.get("retry-after", "")),
    )


def _check_size(size: int) -> None:
    if size > LARGEST_REPLY:
        raise Fault(f"a reply of over {LARGEST_REPLY >> 20} MB", advice="check ERISK_URL")


def _unanswered(error: Exception, seconds: float) -> Fault:
    if isinstance(error, TimeoutError):
        return Fault(f"no reply within {seconds:g} s")
    advice = "check that ERISK_URL is a web server's, and whether it takes http or https"
    return Fault(f"a reply that is lost or is not HTTP ({type(error).__name__})", advice=advice)


def _unsent(error: Exception, route: str) -> Fault:
    cause, advice = "it was dropped", f"check {route} and the network"
    match error, _system_error(error):
        case TimeoutError(), _:
            cause = f"none within {CONNECT_SECONDS} s"
        case httpx.ProxyError(), _:
            cause = f"the proxy says {str(error)[:80]}"
        case _, ssl.SSLCertVerificationError() as tls:
            cause = f"{tls.reason}, {tls.verify_message}"
            advice = "if you trust the server, name its certificate in SSL_CERT_FILE"
        case _, ssl.SSLError() as tls:
            cause, advice = f"TLS fails, {tls.reason}", "check that the server takes https"
        case _, ConnectionRefusedError():
            cause = "refused"
        case _, OSError() as failure:
            cause = str(failure)
    return Fault(f"no connection ({cause})", arrived=False, advice=advice)


def _system_error(error: BaseException) -> OSError | None:
    """The innermost, from under the layers that httpx wraps it in."""
    inner = error.__cause__ or error.__context__
    deeper = _system_error(inner) if inner else None
    waiting = isinstance(error, ssl.SSLWantReadError)  # how any handshake goes, and no fault
    return deeper or (error if isinstance(error, OSError) and not waiting else None)
