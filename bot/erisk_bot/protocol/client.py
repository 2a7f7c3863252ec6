"""The protocol's two requests, one at a time and neither retried here."""

import time
from urllib.parse import quote

from erisk_bot import logs
from erisk_bot.protocol import wire
from erisk_bot.protocol.http import Fault, Http
from erisk_bot.settings import Settings


class Client:
    def __init__(self, settings: Settings) -> None:
        token = settings.token.get_secret_value()
        logs.hide(token)
        self.settings = settings
        self.announced_end: int | None = None
        self._token = quote(token, safe="+=")
        self._get_seconds = settings.get_seconds
        self._http = Http(settings.url)

    async def close(self) -> None:
        await self._http.close()

    async def get_round(self) -> wire.Round | None:
        """The current round, or None for `[]`. A deadline that is missed doubles for next time."""
        began, feed = time.monotonic(), self.settings.feed
        try:
            reply = await self._http.request(f"get{feed}/{self._token}", self._get_seconds)
            self._take_hint(reply.headers.get(wire.ROUNDS_HEADER, ""))
            return wire.read_round(reply.body, feed)
        except wire.Malformed as error:
            advice = "check ERISK_URL and ERISK_FEED, or ask the organisers"
            raise Fault(str(error), advice=advice) from None
        finally:
            if time.monotonic() - began > self._get_seconds / 2:
                longest = max(self.settings.post_seconds, self.settings.get_seconds)
                self._get_seconds = min(2 * self._get_seconds, longest)

    async def submit(self, run: int, answer: bytes, users: int) -> None:
        """Returns only when the server has stored the answer."""
        path = f"submit/{self._token}/{run}"
        _, body = await self._http.request(path, self.settings.post_seconds, answer)
        if body == answer or body.strip() in {b"", b"null"}:
            return
        try:
            stored = wire.parse(body)
        except wire.Malformed as error:
            raise Fault(str(error)) from None
        if stored == []:
            raise Fault("the server stored nothing, as when users are missing", refused=True)
        if not isinstance(stored, list) or len(stored) < users:
            raise Fault("a reply that does not list the stored decisions")

    def _take_hint(self, rounds: str) -> None:
        if rounds.isdecimal() and len(rounds) < 9:
            self.announced_end = int(rounds)
