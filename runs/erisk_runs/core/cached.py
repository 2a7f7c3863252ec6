"""Remembering a slow stage's output, writing by writing."""

import hashlib
import time
from collections.abc import Sequence
from itertools import batched
from pathlib import Path
from typing import ClassVar

import numpy as np
import structlog
from pydantic import Field

from erisk_runs.core.output import Gives, Output
from erisk_runs.core.runs import fingerprint
from erisk_runs.core.stage import Batch, TextStage
from erisk_runs.core.writing import Writing
from erisk_runs.support.files import files_in
from erisk_runs.support.settings import ExistingPath
from erisk_runs.support.store import Store, key_of

HINT_SECONDS = 5  # of work beyond a millisecond a writing, after which the cache is suggested

log = structlog.get_logger()


class CachedStage(TextStage):
    """A stage that may be slow. It works in small batches, and can store each as it ends."""

    gives = Gives.SCORES
    neutral: ClassVar[tuple[str, ...]] = ("batch", "cache")

    batch: int = Field(64, ge=1)
    cache: bool | None = None
    files: list[ExistingPath] = Field(default_factory=list)  # others that decide the output
    _store: _Outputs | None = None
    _opened: bool = False
    _slowness: float = 0

    def compute(self, batch: Batch) -> Output:
        raise NotImplementedError

    def version(self) -> str | None:
        """What else decides the output, beside settings and sources; None if that is unknown."""
        return ""

    @property
    def cached_by_default(self) -> bool:
        """Only a stage of which we know all that decides its output may say so."""
        return False

    def forget_version(self) -> None:
        self._opened = False

    @property
    def declared(self) -> list[Path]:
        return [file for path in self.files for file in files_in(path)]

    def sources(self) -> list[Path]:
        return self.declared

    def step(self, batch: Batch) -> Output:
        count = len(batch.writings)
        if batch.probe or not (store := self._open()):
            began, parts = time.perf_counter(), batched(range(count), self.batch, strict=False)
            output = Output.stack([self.compute(batch.take(rows)) for rows in parts])
            self._hint(time.perf_counter() - began - count / 1000)
            return output
        keys = store.keys(batch)
        found = store.read(keys)
        if found and not store.recalled:
            log.info("reading scores from the cache", scorer=self.kind, path=str(store.path))
            store.recalled = True
        missing = (row for row, key in enumerate(keys) if key not in found)
        for rows in batched(list(missing), self.batch, strict=False):
            packed = _packed_rows(self.compute(batch.take(rows)))
            fresh = dict(zip((keys[row] for row in rows), packed, strict=True))
            store.write(fresh.items())
            found |= fresh
        return _unpacked_rows([found[key] for key in keys])

    def _cache_version(self) -> str | None:
        """A stage that keeps state would store it again for every writing."""
        return None if self.stateful or self.recalled else self.version()

    def _open(self) -> _Outputs | None:
        if not self._opened:
            wanted = self.cached_by_default if self.cache is None else self.cache
            version = self._cache_version() if wanted else None
            self._store = None if version is None else _Outputs(fingerprint(self) + version)
            self._opened = True
        return self._store

    def _hint(self, excess: float) -> None:
        before = self._slowness
        self._slowness += max(excess, 0)
        if before < HINT_SECONDS <= self._slowness and self.cache is None and self._cache_version():
            log.info(
                f"{self.kind} is slow. With `cache = true` it scores each writing once; "
                "then list in `files` any data that it reads"
            )


class _Outputs(Store):
    """One stage's outputs, under digests of all that it saw."""

    def __init__(self, identity: str) -> None:
        super().__init__(f"outputs of {identity}")
        self.recalled = False
        self.chains: dict[str, tuple[list[Writing], bytes]] = {}  # each user's last history

    def keys(self, batch: Batch) -> list[bytes]:
        keys = [self._chain(h) for h in batch.histories] or [key_of(w) for w in batch.writings]
        for given in batch.inputs:
            rows = zip(keys, _packed_rows(given), strict=True)
            keys = [hashlib.blake2b(key + row, digest_size=16).digest() for key, row in rows]
        return keys

    def _chain(self, history: Sequence[Writing]) -> bytes:
        """A digest of a whole history, extended from the one of the round before."""
        done, digest = self.chains.get(history[-1].nick, ([], b""))
        if list(history[: len(done)]) != done:
            done, digest = [], b""
        for writing in history[len(done) :]:
            digest = key_of([digest.hex(), writing])
        self.chains[history[-1].nick] = list(history), digest
        return digest


def _packed_rows(output: Output) -> list[bytes]:
    """A lone score takes its eight bytes."""
    if output.parts.keys() == {"scores"}:
        return [score.tobytes() for score in output.scores.astype(np.float64)]
    return [output.take([row]).pack() for row in range(output.values.shape[0])]


def _unpacked_rows(rows: Sequence[bytes]) -> Output:
    if all(len(row) == 8 for row in rows):
        return Output(np.frombuffer(bytearray().join(rows)))
    return Output.stack([Output.unpack(row) for row in rows])
