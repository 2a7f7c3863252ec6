"""Remembering a model's vectors on disk, by a digest of each text."""

import hashlib
import os
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import structlog

from erisk_runs.stage import Floats
from erisk_runs.vectors import unit

log = structlog.get_logger()


class VectorStore:
    """One model's file in the cache. Losing it loses only time, so its faults stop nothing."""

    def __init__(self, identity: str) -> None:
        folder = Path(os.environ.get("ERISK_CACHE", ".erisk-cache")).resolve()
        self.path = folder / f"vectors-{identity[:32]}.db"
        self.broken = False

    def vectors(self, texts: Sequence[str], encode: Callable[[list[str]], Floats]) -> Floats:
        """The stored vectors, with `encode` called for the rest."""
        keys = [hashlib.blake2b(text.encode(), digest_size=16).digest() for text in texts]
        found = dict(self._execute("SELECT * FROM vectors WHERE key = ?", [(k,) for k in keys]))
        if missing := {k: text for k, text in zip(keys, texts, strict=True) if k not in found}:
            fresh = map(bytes, encode(list(missing.values())).astype(np.float16))
            rows = list(zip(missing, fresh, strict=True))
            self._execute("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
            found.update(rows)
        packed = np.frombuffer(b"".join(found[key] for key in keys), dtype=np.float16)
        return unit(packed.reshape(len(keys), -1).astype(np.float32))

    def _execute(
        self, statement: str, rows: Sequence[Sequence[bytes]]
    ) -> list[tuple[bytes, bytes]]:
        if self.broken:
            return []
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with closing(sqlite3.connect(self.path, timeout=60)) as db, db:
                db.execute("CREATE TABLE IF NOT EXISTS vectors(key PRIMARY KEY, vector)")
                return [found for row in rows for found in db.execute(statement, row)]
        except (OSError, sqlite3.Error) as error:
            log.warning("going on without the vector cache", path=str(self.path), cause=str(error))
            self.broken = True
            return []
