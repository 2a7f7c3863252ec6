"""The server's rules, apart from HTTP."""

import math
import random
import time
from collections.abc import Sequence
from typing import Any

import orjson

from erisk_bot.mock.behaviour import Advance, Behaviour, Duplicates, Success
from erisk_bot.protocol import wire
from erisk_bot.settings import Feed
from erisk_runs import User

LATEST_ARRIVAL = 10


class MockCampaign:
    def __init__(self, users: Sequence[User], behaviour: Behaviour, keep: bool = False) -> None:
        """With `keep`, `stored` holds every answer by round number and run."""
        self.behaviour = behaviour
        self.number = behaviour.first_round
        self.stored: dict[tuple[int, int], bytes] = {}
        self.duplicates = 0
        self._keep = keep
        self._starts = _starts([user for user in users if user.writings], behaviour)
        self.end = max((start + len(user.writings) for user, start in self._starts), default=0)
        self._known: set[str] = set()
        self._answers: dict[int, bytes] = {}
        self._early: dict[int, bytes] = {}  # duplicates that count for the next round
        self._complete_at: float | None = None
        self._round = wire.Round(self.number, [])
        self._open_round()

    @property
    def finished(self) -> bool:
        return self.number >= self.end

    def get(self, feed: Feed) -> bytes:
        self._advance_if_due(on_get=True)
        return wire.write_round(self._round, feed)

    def get_stale(self, feed: Feed) -> bytes:
        return wire.write_round(self._before if self._before.writings else self._round, feed)

    def post(self, run: int, body: bytes) -> tuple[int, bytes]:
        """The status and body of the reply."""
        self._advance_if_due()
        if self.finished or run >= self.behaviour.runs:
            return 400, b'{"error": "no such run, or the campaign is over"}'
        if (nicks := _nicks_in(body)) is None or nicks - self._known:
            return 400, b'{"error": "not a list of known nicks, decisions and finite scores"}'
        if nicks != self._known:
            return 200, b"[]"
        if run not in self._answers:
            self._store(run, body)
        else:
            self.duplicates += 1
            match self.behaviour.duplicates:
                case Duplicates.REFUSE:
                    return 400, b'{"error": "this run has answered already"}'
                case Duplicates.OVERWRITE:
                    self._store(run, body)
                case Duplicates.NEXT:
                    self._early[run] = body
        self._advance_if_due()
        replies = {Success.ECHO: body, Success.NULL: b"null", Success.NOTHING: b""}
        return 200, replies[self.behaviour.success]

    def _store(self, run: int, body: bytes) -> None:
        self._answers[run] = body
        if self._keep:
            self.stored[self.number, run] = body
        if len(self._answers) == self.behaviour.runs and self._complete_at is None:
            self._complete_at = time.monotonic()

    def _advance_if_due(self, on_get: bool = False) -> None:
        if self._complete_at is None:
            return
        lagged = time.monotonic() - self._complete_at >= self.behaviour.lag_seconds
        if {Advance.POST: True, Advance.GET: on_get, Advance.LAG: lagged}[self.behaviour.advance]:
            self.number += 1
            self._open_round()

    def _open_round(self) -> None:
        self._starts = [(u, s) for u, s in self._starts if self.number < s + len(u.writings)]
        writings = [u.writings[self.number - s] for u, s in self._starts if s <= self.number]
        self._before, self._round = self._round, wire.Round(self.number, writings)
        self._known.update(writing.nick for writing in writings)
        early, self._early, self._answers, self._complete_at = self._early, {}, {}, None
        for run, body in early.items() if writings else ():
            self._store(run, body)


def _starts(users: list[User], behaviour: Behaviour) -> list[tuple[User, int]]:
    """Each user's first round. The longest history starts on time, so no round is empty."""
    draw = random.Random(behaviour.seed)
    longest = max(users, key=lambda user: len(user.writings), default=None)
    latest = min(LATEST_ARRIVAL, len(longest.writings)) if longest else 1
    late = [user is not longest and draw.random() < behaviour.late_users for user in users]
    return [
        (user, behaviour.first_round + (draw.randint(1, latest) if is_late else 0))
        for user, is_late in zip(users, late, strict=True)
    ]


def _nicks_in(body: bytes) -> set[str] | None:
    """The users of a well-formed answer."""
    try:
        rows: Any = orjson.loads(body)
        nicks = {
            row["nick"]
            for row in rows
            if type(row["decision"]) is int and row["decision"] in (0, 1)
            if math.isfinite(row["score"])
        }
    except KeyError, TypeError, ValueError:
        return None
    return nicks if isinstance(rows, list) and len(nicks) == len(rows) else None
