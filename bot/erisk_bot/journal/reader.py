"""Reading a journal, also while a bot is writing it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from itertools import batched, groupby
from pathlib import Path
from typing import Any, Self

import numpy as np
import orjson
from pydantic import TypeAdapter
from sqlalchemy import Connection, Select, Table, func, inspect, select

from erisk_bot.journal import schema
from erisk_bot.journal.database import connect
from erisk_bot.journal.files import unpacking
from erisk_runs import RANKS_AT, InputError, Thread, User, Writing
from erisk_runs.core.engine import Answers
from erisk_runs.core.memory import Kept
from erisk_runs.core.output import Output, State
from erisk_runs.evaluation.scoring import Record
from erisk_runs.support.arrays import Bools, Floats

PAGE = 20  # rounds to a query; on a network folder a long read would hold the bot's commit up
ENTRY_KEYS = {"runs", "models", "file", "description", "fingerprints", "libraries", "server"}
_THREAD = TypeAdapter(Thread)


class JournalReader:
    def __init__(self, path: Path, connection: Connection) -> None:
        self.path = path
        self._connection = connection

    @classmethod
    @contextmanager
    def open(cls, path: Path) -> Iterator[Self]:
        with connect(path, write=False) as connection:
            yield cls(path, connection)

    def fact(self, name: str) -> Any:
        rows = self._rows(select(schema.facts.c.value).where(schema.facts.c.name == name))
        return self._json(rows[0].value) if rows else None

    @property
    def entry(self) -> dict[str, Any]:
        """Who played what: see `erisk_bot.campaign.entry`."""
        if self.last_round() is None:
            raise InputError(f"{self.path} holds no round yet")
        with unpacking(self.path):
            entry = dict(self.fact("entry"))
            _require(entry.keys() >= ENTRY_KEYS)
        return entry

    def first_round(self) -> int | None:
        first: int | None = self._rows(select(func.min(schema.rounds.c.number)))[0][0]
        return first

    def last_round(self) -> int | None:
        last: int | None = self._rows(select(func.max(schema.rounds.c.number)))[0][0]
        return last

    def rounds(self) -> Sequence[Any]:
        """Rows of number, writings, received_at and committed_at."""
        return self._rows(select(schema.rounds).order_by(schema.rounds.c.number))

    def events(self, *kinds: str) -> list[dict[str, Any]]:
        query = select(schema.events).where(schema.events.c.kind.in_(kinds))
        return [
            {"at": row.at, "kind": row.kind, "round": row.round, **self._object(row.detail)}
            for row in self._rows(query.order_by(schema.events.c.id))
        ]

    def deliveries(self, since: int) -> Sequence[Any]:
        """Rows of round, run, tries and done. A replay has none."""
        return self._rows(select(schema.deliveries).where(schema.deliveries.c.round >= since))

    def nicks(self) -> list[str]:
        query = select(schema.users.c.nick).order_by(schema.users.c.place)
        nicks = [row.nick for row in self._rows(query)]
        with unpacking(self.path):
            _require(all(isinstance(nick, str) for nick in nicks))
        return nicks

    def states(self) -> dict[str, dict[str, State]]:
        settled = {row.nick: self._object(row.state) for row in self._rows(select(schema.users))}
        return settled | self._active_states()

    def answers(self, since: int | None = None) -> Iterator[tuple[int, Answers]]:
        """Each round's number and answers."""
        # A bot may be adding rounds, so the users are counted before the rounds are listed.
        known, numbers = len(self.nicks()), self._numbers(since)
        if not numbers:
            return
        runs, nicks = len(self.entry["runs"]), list[str]()
        query = select(schema.answers).order_by(schema.answers.c.round, schema.answers.c.run)
        rounds = groupby(self._paged(query, schema.answers, numbers), lambda row: row.round)
        with unpacking(self.path):
            for number, (_, rows) in zip(numbers, rounds, strict=True):
                decisions, scores = _unpacked(list(rows))
                if (count := scores.shape[1]) > len(nicks):
                    nicks = self.nicks()[:count]
                _require(scores.shape == (runs, len(nicks)))
                _require(number != numbers[-1] or count >= known)
                yield number, Answers(nicks, decisions, scores)

    def record(self, ranks_at: Sequence[int] = RANKS_AT) -> Record:
        record = Record(self.entry["runs"], ranks_at)
        for number, answers in self.answers():
            record.add(number, answers)
        return record

    def writings(self, since: int | None = None, nick: str | None = None) -> Iterator[Writing]:
        """In the order played, each with the server's round number."""
        table = schema.writings
        query = select(table).order_by(table.c.round, table.c.nick)
        query = query if nick is None else query.where(table.c.nick == nick)
        with unpacking(self.path):
            rows = self._paged(query, table, self._numbers(since))
            for number, author, date, title, text, thread in rows:
                _require(type(author) is type(title) is type(text) is str)
                date = date and datetime.fromisoformat(date)
                thread = None if thread is None else _THREAD.validate_json(thread)
                yield Writing(author, number, date, title, text, thread)

    def kept(self) -> Iterator[Kept]:
        """The outputs that stages recall, in the order played."""
        table = schema.outputs
        if inspect(self._connection).has_table(table.name):
            with unpacking(self.path):
                rows = self._paged(
                    select(table).order_by(table.c.round), table, self._numbers(None)
                )
                for _, stage, nicks, output in rows:
                    yield Kept(stage, orjson.loads(nicks), Output.unpack(output))

    def users(self) -> list[User]:
        histories: dict[str, list[Writing]] = defaultdict(list)
        for writing in self.writings():
            history = histories[writing.nick]
            same = writing.number == len(history)
            history.append(writing if same else replace(writing, number=len(history)))
        return [User(nick, None, tuple(histories[nick])) for nick in sorted(histories)]

    def _active_states(self) -> dict[str, dict[str, State]]:
        rows = self._rows(select(schema.active.c.states))
        return self._object(rows[0].states) if rows else {}

    def _json(self, packed: bytes | str) -> Any:
        with unpacking(self.path):
            return orjson.loads(packed)

    def _object(self, packed: bytes | str) -> dict[str, Any]:
        with unpacking(self.path):
            return {**orjson.loads(packed)}

    def _numbers(self, since: int | None) -> list[int]:
        played = select(schema.rounds.c.number).order_by(schema.rounds.c.number)
        played = played if since is None else played.where(schema.rounds.c.number >= since)
        return [row.number for row in self._rows(played)]

    def _paged(self, query: Select[Any], table: Table, numbers: list[int]) -> Iterator[Any]:
        for page in batched(numbers, PAGE, strict=False):
            yield from self._rows(query.where(table.c.round.between(page[0], page[-1])))

    def _rows(self, query: Select[Any]) -> Sequence[Any]:
        try:
            return self._connection.execute(query).all()
        finally:
            self._connection.rollback()


def _unpacked(rows: list[Any]) -> tuple[Bools, Floats]:
    """The decisions and scores of one round's rows."""
    packed: list[bytes] = []
    for row in rows:
        packed.append(row.scores or packed[-1])
    scores = np.stack([np.frombuffer(run, "<f8") for run in packed])
    bits = np.stack([np.frombuffer(row.decisions, np.uint8) for row in rows])
    _require(bits.shape[1] == (scores.shape[1] + 7) // 8 and bool(np.isfinite(scores).all()))
    return np.unpackbits(bits, 1, scores.shape[1]).astype(bool), scores


def _require(sound: bool) -> None:
    """For use inside `unpacking`."""
    if not sound:
        raise ValueError
