"""Telling the end of a campaign from an outage, which the server may also answer with `[]`."""

import time
from datetime import timedelta

from erisk_bot.campaign.ledger import Ledger
from erisk_bot.campaign.monitor import Monitor
from erisk_bot.campaign.pace import Brake, backoff
from erisk_bot.journal.status import rounds_played
from erisk_bot.journal.writer import Journal
from erisk_bot.protocol.client import Client

EMPTIES_TO_END = 6
EMPTIES_TO_END_UNCONFIRMED = 12  # with answers that the server would normally wait for
PATIENCE = 3600  # in units of ERISK_BACKOFF_SECONDS, when another number of rounds was expected


class Ending:
    def __init__(self, client: Client, journal: Journal, monitor: Monitor, brake: Brake) -> None:
        self._client, self._journal, self._monitor, self._brake = client, journal, monitor, brake
        self._backoff = client.settings.backoff_seconds
        self._empties = 0  # in a row, since the bot started
        self._asked_for: float = journal.fact("empty_seconds") or 0  # restarts included

    def expected_rounds(self, first: int) -> int:
        """`first` is the number of the journal's first round."""
        return self._expectations(first)[0]

    def goes_on(self) -> None:
        self._empties = 0
        if self._asked_for:
            self._asked_for = 0
            self._journal.set_facts(empty_seconds=0)
            self._monitor.clear("empty")

    async def is_sure(self, first: int, ledger: Ledger) -> bool:
        """After a `[]`. If it may not be the end, this waits until it is time to ask again."""
        self._empties += 1
        last, confirmed = ledger.number, all(ledger.done)
        played, expected = rounds_played(first, last), self._expectations(first)
        if confirmed and last + 1 == self._client.announced_end:
            return True
        wait = backoff(self._backoff, self._empties - 2)
        left = 0 if played in expected else PATIENCE * self._backoff - self._asked_for
        if self._empties >= (EMPTIES_TO_END if confirmed else EMPTIES_TO_END_UNCONFIRMED):
            if left <= 0:
                return True
            wait = min(wait, left)
            self._monitor.alarm(
                "empty",
                f"the server has no round after {played:,} of the {expected[0]:,} expected. That "
                f"may be an outage, so the bot will ask for {timedelta(seconds=round(left))} "
                "more. If the campaign is really over, stopping is safe; ERISK_EXPECTED_ROUNDS "
                "says how many rounds it has",
            )
        self._monitor.doing = "asking whether the campaign has ended"
        began = time.monotonic()
        try:
            await self._brake.sleep(wait)
        finally:
            self._asked_for += time.monotonic() - began
            self._journal.set_facts(empty_seconds=self._asked_for)
        return False

    def _expectations(self, first: int) -> list[int]:
        settings, end = self._client.settings, self._client.announced_end
        announced = end and rounds_played(first, end - 1)
        return [n for n in (announced, settings.expected_rounds) if n] or [settings.usual_rounds]
