"""A frozen sentence-transformer."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np

from erisk_runs.core.folds import Training
from erisk_runs.core.output import Gives, Output
from erisk_runs.core.stage import Batch, TextStage
from erisk_runs.methods.transformer.runtimes import FullPrecision, Quantised, quantise
from erisk_runs.support.arrays import Floats, unit
from erisk_runs.support.hardware import has_gpu
from erisk_runs.support.hub import DEFAULT_MODEL, ModelName, identity, loading
from erisk_runs.support.settings import optional
from erisk_runs.support.store import Store, key_of

MOST_CHARACTERS = 8_000  # more than the usual models' windows hold


class Transformer(TextStage):
    """A writing's sentence vector, as a unit float32 vector (zeros if blank). No label is read.

    With `cache`, each text is encoded once, however often one trains and rehearses.
    """

    gives = Gives.VECTORS

    model: ModelName = DEFAULT_MODEL
    prompt: str | None = optional(None)  # goes before each text; by default the model's own
    int8: bool | None = None  # by default, unless training finds a GPU
    cache: bool = False
    neutral: ClassVar = ("cache",)
    _identity: str
    _network: FullPrecision | Quantised
    _store: Store | None = None

    @property
    def needs_training(self) -> bool:
        return True

    @property
    def learns(self) -> bool:
        return False

    @property
    def tolerance(self) -> float:
        return 1e-3  # of half precision

    def step(self, batch: Batch) -> Output:
        texts = [writing.content[:MOST_CHARACTERS] for writing in batch.writings]
        encode = self._remembered if self.cache and not batch.probe else self._encode
        return Output(
            vectors=unit(encode(texts).astype(np.float32) * np.array([[bool(t)] for t in texts]))
        )

    def vectors_of(self, texts: Sequence[str]) -> Floats:
        """Of a few texts to compare writings with. They are not cached."""
        return unit(self._encode(texts).astype(np.float32))

    def fit(self, training: Training) -> None:
        self.open()

    def open(self) -> None:
        """Get the model ready, which is all that there is to fit."""
        with loading(self.model):
            self._identity = identity(self.model)
        self.int8 = not has_gpu() if self.int8 is None else self.int8
        self._network = (quantise if self.int8 else FullPrecision)(self.model, self.prompt)
        self._store = None

    def save(self, folder: Path) -> None:
        self._network.save(folder)
        (folder / "identity").write_text(self._identity, encoding="utf-8")

    def load(self, folder: Path) -> None:
        self._identity = (folder / "identity").read_text(encoding="utf-8")
        self._network = Quantised.load(folder) if self.int8 else FullPrecision(folder, self.prompt)
        self._store = None

    def _encode(self, texts: Sequence[str]) -> Floats:
        """In half precision, as the cache keeps them."""
        return unit(self._network.encode(texts)).astype(np.float16)

    def _remembered(self, texts: Sequence[str]) -> Floats:
        what = f"vectors of {self._identity}, int8 {self.int8}, after {self._network.prompt!r}"
        store = self._store = self._store or Store(what)
        keys = [key_of(text) for text in texts]
        found = store.read(keys)
        if missing := {k: text for k, text in zip(keys, texts, strict=True) if k not in found}:
            fresh = dict(zip(missing, map(bytes, self._encode([*missing.values()])), strict=True))
            store.write(fresh.items())
            found |= fresh
        return np.frombuffer(b"".join(map(found.__getitem__, keys)), np.float16).reshape(
            len(keys), -1
        )
