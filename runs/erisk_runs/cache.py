"""Remembering a slow scorer's output, writing by writing."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np
import orjson
import structlog
from pydantic import Field

from erisk_runs.digests import files_in
from erisk_runs.runs import fingerprint
from erisk_runs.stage import Batch, Output, Stage, State, Step
from erisk_runs.store import Store, key_of
from erisk_runs.validation import ExistingPath
from erisk_runs.writing import Writing

SLOW_SECONDS = 0.001  # for each writing; anything quicker is not worth storing

log = structlog.get_logger()


class CachedScorer(Stage):
    """A scorer that may be slow. It works in small batches, and stores each as it ends."""

    batch: int = Field(64, ge=1)
    cache: bool | None = None  # by default, only batches that were slow, and spot-checked
    files: list[ExistingPath] = Field(default_factory=list)  # others that decide the output
    neutral: ClassVar[tuple[str, ...]] = ("batch", "cache")  # settings that move no score
    _store: _Scores | None = None
    _opened: bool = False

    def score(self, batch: Batch) -> Step:
        raise NotImplementedError

    def version(self) -> str | None:
        """What else decides the output, beside settings and sources; None if that is unknown."""
        return ""

    def forget_version(self) -> None:
        self._opened = False

    @property
    def declared(self) -> list[Path]:
        return [file for path in self.files for file in files_in(path)]

    def sources(self) -> list[Path]:
        return self.declared

    def step(self, batch: Batch) -> Step:
        store = None if batch.probe else self._open()
        count, stateful = len(batch.writings), self.stateful
        keys = store.keys(batch, stateful) if store and store.used else []
        found = store.recall(keys) if store and keys else {}
        if store and found and not store.recalled:
            log.info("reading scores from the cache", scorer=self.kind, path=str(store.path))
            if self.cache is None and self._outdated(batch, found):
                log.warning("the scorer has changed, so its cache is emptied", scorer=self.kind)
                store.clear()
                found = {}
            store.recalled = True
        missing = [row for row in range(count) if row not in found]
        for start in range(0, len(missing), self.batch):
            rows, began = missing[start : start + self.batch], time.perf_counter()
            part = batch.take(rows)
            step = self.score(part)
            states = step.states or [None] * len(rows)
            results = list(zip(step.output.tolist(), states, strict=True))
            found.update(zip(rows, results, strict=True))
            if store and (
                self.cache or time.perf_counter() - began > SLOW_SECONDS * (len(rows) + 2)
            ):
                store.remember(
                    [keys[r] for r in rows] if keys else store.keys(part, stateful), results
                )
        scores = np.array([found[row][0] for row in range(count)])
        return Step(scores, [found[row][1] for row in range(count)] if stateful else ())

    def _outdated(self, batch: Batch, found: dict[int, tuple[float, State]]) -> bool:
        """Whether a few stored scores are no longer the scorer's, as after an undeclared change."""
        ranked = sorted(found, key=lambda row: found[row][0])
        rows = sorted({ranked[0], ranked[len(ranked) // 2], ranked[-1]})
        fresh = self.score(batch.take(rows)).output

        def differs(scores: Output) -> bool:
            return bool(np.abs(fresh - scores).max() > self.tolerance)

        # A scorer that does not agree with itself is random, and its stored scores are as good.
        stored = np.array([found[row][0] for row in rows])
        return differs(stored) and not differs(self.score(batch.take(rows)).output)

    def _open(self) -> _Scores | None:
        if not self._opened:
            version = None if self.cache is False else self.version()
            self._store = None if version is None else _Scores(fingerprint(self) + version)
            self._opened = True
        return self._store


class _Scores(Store):
    """One scorer's scores and states, under digests of all that it saw."""

    def __init__(self, identity: str) -> None:
        super().__init__(identity)
        self.recalled = False
        self.chains: dict[str, tuple[list[Writing], bytes]] = {}  # each user's last history

    def keys(self, batch: Batch, stateful: bool) -> list[bytes]:
        seen = [self._chain(h) for h in batch.histories] or [key_of(w) for w in batch.writings]
        if not stateful:
            return seen
        return [key_of([key.hex(), state]) for key, state in zip(seen, batch.states, strict=True)]

    def recall(self, keys: list[bytes]) -> dict[int, tuple[float, State]]:
        found = self.read(keys)
        return {row: tuple(orjson.loads(found[k])) for row, k in enumerate(keys) if k in found}

    def remember(self, keys: list[bytes], results: list[tuple[float, State]]) -> None:
        self.write(zip(keys, map(orjson.dumps, results), strict=True))

    def _chain(self, history: Sequence[Writing]) -> bytes:
        """A digest of a whole history, extended from the one of the round before."""
        done, digest = self.chains.get(history[-1].nick, ([], b""))
        if list(history[: len(done)]) != done:
            done, digest = [], b""
        for writing in history[len(done) :]:
            digest = key_of([digest.hex(), writing])
        self.chains[history[-1].nick] = list(history), digest
        return digest
