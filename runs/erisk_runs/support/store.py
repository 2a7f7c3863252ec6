"""The cache on disk: a file of keys and values for each thing that is slow to work out."""

import hashlib
import os
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from itertools import batched
from pathlib import Path
from typing import Any

import orjson
import structlog

KEYS_A_QUERY = 10_000

log = structlog.get_logger()


class Store:
    """Losing a store loses only time, so its faults stop nothing."""

    def __init__(self, identity: str) -> None:
        folder = Path(os.environ.get("ERISK_CACHE", ".erisk-cache")).resolve()
        self.path = folder / f"{key_of(identity).hex()}.db"
        self._broken = False

    def read(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        for part in batched(keys, KEYS_A_QUERY, strict=False):
            query = f"SELECT key, value FROM store WHERE key IN ({','.join('?' * len(part))})"
            found.update(self._execute(query, [part]))
        return found

    def write(self, pairs: Iterable[tuple[bytes, bytes]]) -> None:
        self._execute("INSERT OR REPLACE INTO store VALUES (?, ?)", pairs)

    def delete(self) -> None:
        with suppress(OSError):
            self.path.unlink()

    def _execute(self, statement: str, rows: Iterable[Sequence[bytes]]) -> list[Any]:
        if self._broken:
            return []
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with closing(sqlite3.connect(self.path, timeout=60)) as db, db:
                db.execute("CREATE TABLE IF NOT EXISTS store(key PRIMARY KEY, value)")
                return [found for row in rows for found in db.execute(statement, row)]
        except (OSError, sqlite3.Error) as error:
            log.warning("going on without the cache", path=str(self.path), cause=str(error))
            self._broken = True
            return []


def key_of(value: Any) -> bytes:
    """A short digest of anything that JSON can hold."""
    return hashlib.blake2b(orjson.dumps(value), digest_size=16).digest()
