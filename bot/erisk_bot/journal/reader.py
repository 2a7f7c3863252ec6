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
from sqlalchemy import Connection, Select, Table, func, select

from erisk_bot.journal import schema
from erisk_bot.journal.database import connect
from erisk_runs import RANKS_AT, InputError, Thread, User, Writing
from erisk_runs.core.engine import Answers
from erisk_runs.core.output import State
from erisk_runs.evaluation.scoring import Record

PAGE = 20  # rounds to a query; on a network folder a long read would hold the bot's commit up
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
        return orjson.loads(rows[0].value) if rows else None

    @property
    def entry(self) -> dict[str, Any]:
        """Who played what: see `erisk_bot.entry`."""
        if self.last_round() is None:
            raise InputError(f"{self.path} holds no round yet")
        return dict(self.fact("entry"))

    def last_round(self) -> int | None:
        last: int | None = self._rows(select(func.max(schema.rounds.c.number)))[0][0]
        return last

    def rounds(self) -> Sequence[Any]:
        """Rows of number, writings, received_at and committed_at."""
        return self._rows(select(schema.rounds).order_by(schema.rounds.c.number))

    def events(self, *kinds: str) -> list[dict[str, Any]]:
        query = select(schema.events).where(schema.events.c.kind.in_(kinds))
        return [
            {"at": row.at, "kind": row.kind, "round": row.round, **orjson.loads(row.detail)}
            for row in self._rows(query.order_by(schema.events.c.id))
        ]

    def deliveries(self, since: int) -> Sequence[Any]:
        """Rows of round, run, tries and done. A replay has none."""
        return self._rows(select(schema.deliveries).where(schema.deliveries.c.round >= since))

    def nicks(self) -> list[str]:
        query = select(schema.users.c.nick).order_by(schema.users.c.place)
        return [row.nick for row in self._rows(query)]

    def states(self) -> dict[str, dict[str, State]]:
        resting = {row.nick: orjson.loads(row.state) for row in self._rows(select(schema.users))}
        return resting | self._active_states()

    def answers(self, since: int | None = None) -> Iterator[tuple[int, Answers]]:
        """Each round's number and answers."""
        nicks: list[str] = []
        query = select(schema.answers).order_by(schema.answers.c.round, schema.answers.c.run)
        for number, group in groupby(self._paged(query, schema.answers, since), lambda r: r.round):
            rows = list(group)
            packed: list[bytes] = []
            for row in rows:
                packed.append(row.scores or packed[-1])
            scores = np.stack([np.frombuffer(run, "<f8") for run in packed])
            bits = np.stack([np.frombuffer(row.decisions, np.uint8) for row in rows])
            count = scores.shape[1]
            if count != len(nicks):
                nicks = self.nicks()[:count]
            yield number, Answers(nicks, np.unpackbits(bits, 1, count).astype(bool), scores)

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
        for number, author, date, title, text, thread in self._paged(query, table, since):
            date, thread = date and datetime.fromisoformat(date), thread and _thread(thread)
            yield Writing(author, number, date, title, text, thread)

    def users(self) -> list[User]:
        histories: dict[str, list[Writing]] = defaultdict(list)
        for writing in self.writings():
            history = histories[writing.nick]
            same = writing.number == len(history)
            history.append(writing if same else replace(writing, number=len(history)))
        return [User(nick, None, tuple(histories[nick])) for nick in sorted(histories)]

    def _active_states(self) -> dict[str, dict[str, State]]:
        rows = self._rows(select(schema.active.c.states))
        return orjson.loads(rows[0].states) if rows else {}

    def _paged(self, query: Select[Any], table: Table, since: int | None) -> Iterator[Any]:
        played = select(schema.rounds.c.number).order_by(schema.rounds.c.number)
        played = played if since is None else played.where(schema.rounds.c.number >= since)
        numbers = [row.number for row in self._rows(played)]
        for page in batched(numbers, PAGE, strict=False):
            yield from self._rows(query.where(table.c.round.between(page[0], page[-1])))

    def _rows(self, query: Select[Any]) -> Sequence[Any]:
        try:
            return self._connection.execute(query).all()
        finally:
            self._connection.rollback()


def _thread(packed: bytes) -> Thread:
    return _THREAD.validate_json(packed)
