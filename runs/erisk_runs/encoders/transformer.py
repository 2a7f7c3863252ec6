"""A frozen sentence-transformer."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np

from erisk_runs.hub import DEFAULT_MODEL, ModelName, identity, loading
from erisk_runs.networks.hardware import has_gpu
from erisk_runs.sentences.export import quantise
from erisk_runs.sentences.network import Network
from erisk_runs.sentences.quantised import Quantised
from erisk_runs.stage import Batch, Floats, Output, Stage, Step
from erisk_runs.store import Store, key_of
from erisk_runs.training import Training
from erisk_runs.vectors import unit

MOST_CHARACTERS = 8_000  # more than the usual models' windows hold


class Transformer(Stage):
    """A writing's sentence vector, as a unit float32 vector (zeros if blank). No label is read.

    With `cache`, each text is encoded once, however often one trains and rehearses.
    """

    model: ModelName = DEFAULT_MODEL
    int8: bool | None = None  # by default, unless training finds a GPU
    cache: bool = False
    neutral: ClassVar = ("cache",)
    _identity: str
    _network: Network | Quantised
    _store: Store | None = None

    @property
    def needs_training(self) -> bool:
        return True

    @property
    def tolerance(self) -> float:
        return 1e-3  # of half precision

    def step(self, batch: Batch) -> Step:
        texts = [writing.content[:MOST_CHARACTERS] for writing in batch.writings]
        encode = self._remembered if self.cache and not batch.probe else self._encode
        return Step(unit(encode(texts).astype(np.float32) * np.array([[bool(t)] for t in texts])))

    def fit(self, training: Training) -> Output:
        self.open()
        return training.play(self)

    def open(self) -> None:
        """Get the model ready, which is all that there is to fit."""
        with loading(self.model):
            self._identity = identity(self.model)
        self.int8 = not has_gpu() if self.int8 is None else self.int8
        self._network = quantise(self.model) if self.int8 else Network(self.model)
        self._store = None

    def save(self, folder: Path) -> None:
        self._network.save(folder)
        (folder / "identity").write_text(self._identity, encoding="utf-8")

    def load(self, folder: Path) -> None:
        self._identity = (folder / "identity").read_text(encoding="utf-8")
        self._network = Quantised.load(folder) if self.int8 else Network(folder)
        self._store = None

    def _encode(self, texts: Sequence[str]) -> Floats:
        """In half precision, as the cache keeps them."""
        return unit(self._network.encode(texts)).astype(np.float16)

    def _remembered(self, texts: Sequence[str]) -> Floats:
        store = self._store = self._store or Store(f"vectors of {self._identity}, int8 {self.int8}")
        keys = [key_of(text) for text in texts]
        found = store.read(keys)
        if missing := {k: text for k, text in zip(keys, texts, strict=True) if k not in found}:
            fresh = dict(zip(missing, map(bytes, self._encode([*missing.values()])), strict=True))
            store.write(fresh.items())
            found |= fresh
        return np.frombuffer(b"".join(map(found.__getitem__, keys)), np.float16).reshape(
            len(keys), -1
        )
