"""Writing a journal. Each method is one transaction."""

import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import orjson
from sqlalchemy import Connection, Table, insert
from sqlalchemy.dialects import sqlite

from erisk_bot import logs
from erisk_bot.journal import files, schema
from erisk_bot.journal.database import connect
from erisk_bot.journal.lock import locked
from erisk_bot.journal.reader import JournalReader
from erisk_runs import InputError, Writing
from erisk_runs.core.engine import Answers, Outcome
from erisk_runs.core.memory import Kept

Rows = Sequence[tuple[Any, ...]]  # values in the order of a table's columns
LARGEST_ROW = 10**8  # bytes of states; SQLite takes no more than 10**9


class Journal(JournalReader):
    def __init__(self, path: Path, connection: Connection) -> None:
        super().__init__(path, connection)
        self._places = {nick: place for place, nick in enumerate(self.nicks())}
        self._active = self._active_states()
        self._marks: Rows = []  # the deliveries last written
        # SQLAlchemy's own transactions add much to the six small ones of each round.
        self._driver = cast(sqlite3.Connection, connection.connection.driver_connection)

    @classmethod
    @contextmanager
    def for_campaign(cls, path: Path) -> Iterator[Self]:
        path.parent.mkdir(parents=True, exist_ok=True)
        with locked(path), connect(path, write=True) as connection:
            yield cls(path, connection)

    @classmethod
    @contextmanager
    def for_replay(cls, path: Path) -> Iterator[Self]:
        """An empty journal, which replaces an earlier replay's but never a campaign's."""
        path.parent.mkdir(parents=True, exist_ok=True)
        with locked(path):
            with connect(path, write=True) as connection:
                if (JournalReader(path, connection).fact("entry") or {}).get("server"):
                    raise InputError(
                        f"{path} is a campaign's journal, and a replay would erase it; "
                        "name another with --journal"
                    )
            files.delete(path)
            with connect(path, write=True, durable=False) as connection:
                yield cls(path, connection)

    def commit_round(
        self,
        number: int,
        outcome: Outcome,
        received_at: float,
        facts: Mapping[str, Any] = {},
        tries: Sequence[int] = (),
        oddities: Sequence[str] = (),
    ) -> None:
        """Store a round's writings, the users' new states and all the answers, or nothing.

        `tries` are the first marks of its delivery, which then need no transaction of their own.
        """
        places, now = self._with_newcomers(outcome.answers), time.time()
        settled: dict[str, Any] = {nick: {} for nick in outcome.answers.nicks[len(self._places) :]}
        settled |= {nick: self._active[nick] for nick in self._active.keys() - outcome.states}
        active = outcome.states
        packed = orjson.dumps(active, option=orjson.OPT_NON_STR_KEYS)  # a nick may be numpy's str
        if len(packed) > LARGEST_ROW:
            settled, active, packed = settled | active, {}, b"{}"
        marks = _delivery_rows(number, tries, [False] * len(tries))
        skips = [skip._replace(cause=logs.redact(skip.cause)) for skip in outcome.skips]
        self._write(
            (schema.rounds, [(number, len(outcome.writings), received_at, now)]),
            (schema.writings, _writing_rows(number, outcome.writings)),
            (schema.users, [(places[n], n, orjson.dumps(state)) for n, state in settled.items()]),
            (schema.active, [(0, packed)]),
            (schema.answers, _answer_rows(number, outcome.answers)),
            (schema.outputs, _output_rows(number, outcome.kept)),
            (schema.deliveries, marks),
            (schema.events, [_event_row("skip", number, s._asdict()) for s in skips]),
            (schema.events, [_event_row("odd", number, {"cause": cause}) for cause in oddities]),
            (schema.facts, _fact_rows(facts)),
        )
        self._places, self._active, self._marks = places, active, marks

    def widen_answers(self, number: int, answers: Answers) -> None:
        """Store the last round's answers again, with users added at their end."""
        places = self._with_newcomers(answers)
        added = [(places[nick], nick, b"{}") for nick in answers.nicks[len(self._places) :]]
        self._write((schema.users, added), (schema.answers, _answer_rows(number, answers)))
        self._places = places

    def mark_deliveries(
        self, number: int, tries: Sequence[int], done: Sequence[bool], facts: Mapping[str, Any]
    ) -> None:
        """How often each run's answer was tried, and whether the server took it."""
        marks = _delivery_rows(number, tries, done)
        changed = [row for row in marks if row not in self._marks]
        self._write((schema.deliveries, changed), (schema.facts, _fact_rows(facts)))
        self._marks = marks

    def set_facts(self, **facts: Any) -> None:
        self._write((schema.facts, _fact_rows(facts)))

    def note(
        self, kind: str, number: int | None, facts: Mapping[str, Any] = {}, **detail: Any
    ) -> None:
        """Record an event, together with the facts that it changes."""
        event = _event_row(kind, number, detail)
        self._write((schema.events, [event]), (schema.facts, _fact_rows(facts)))

    def _with_newcomers(self, answers: Answers) -> dict[str, int]:
        if len(answers.nicks) == len(self._places):
            return self._places
        return {nick: place for place, nick in enumerate(answers.nicks)}

    def _write(self, *changes: tuple[Table, Rows]) -> None:
        with self._driver:
            for table, rows in changes:
                if rows:
                    self._driver.executemany(_upsert(table), rows)


@cache
def _upsert(table: Table) -> str:
    return str(insert(table).prefix_with("OR REPLACE").compile(dialect=sqlite.dialect()))


def _writing_rows(number: int, writings: Sequence[Writing]) -> Rows:
    # orjson spells dates much faster than isoformat(), but knows no subclass, such as pandas's.
    dates = orjson.loads(orjson.dumps([w.date for w in writings], default=datetime.isoformat))
    return [
        (number, w.nick, date, w.title, w.text, w.thread and orjson.dumps(w.thread))
        for w, date in zip(writings, dates, strict=True)
    ]


def _answer_rows(number: int, answers: Answers) -> Rows:
    decisions = np.packbits(answers.decisions, axis=1)
    scores = [run.tobytes() for run in answers.scores.astype("<f8")]
    return [
        (number, run, decisions[run].tobytes(), b"" if own == before else own)
        for run, (before, own) in enumerate(pairwise([b"", *scores]))
    ]


def _output_rows(number: int, kept: Sequence[Kept]) -> Rows:
    return [(number, k.stage, orjson.dumps([*map(str, k.nicks)]), k.output.pack()) for k in kept]


def _delivery_rows(number: int, tries: Sequence[int], done: Sequence[bool]) -> Rows:
    return [(number, run, count, int(done[run])) for run, count in enumerate(tries)]


def _event_row(kind: str, number: int | None, detail: Mapping[str, Any]) -> tuple[Any, ...]:
    return None, time.time(), kind, number, orjson.dumps(detail).decode()


def _fact_rows(facts: Mapping[str, Any]) -> Rows:
    return [(name, orjson.dumps(value).decode()) for name, value in facts.items()]
