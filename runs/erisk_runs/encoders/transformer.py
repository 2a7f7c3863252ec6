"""A frozen sentence-transformer."""

from functools import partial
from pathlib import Path

from erisk_runs.encoders._hub import DEFAULT_MODEL, ModelName, identity, loading
from erisk_runs.sentences.network import Network, encode, open_network, quicken
from erisk_runs.sentences.store import VectorStore
from erisk_runs.stage import Batch, Output, Stage, Step
from erisk_runs.training import Training


class Transformer(Stage):
    """A writing's sentence vector, as a unit float32 vector (zeros if blank). No label is read.

    With `cache`, each text is encoded once, however often one trains and rehearses.
    """

    model: ModelName = DEFAULT_MODEL
    cache: bool = False
    _source: str
    _identity: str
    _network: Network
    _store: VectorStore | None = None

    @property
    def needs_training(self) -> bool:
        return True

    @property
    def tolerance(self) -> float:
        return 0.01  # of bfloat16

    def step(self, batch: Batch) -> Step:
        texts = [writing.content for writing in batch.writings]
        if self._store is None or batch.probe:
            return Step(encode(self._network, texts))
        return Step(self._store.vectors(texts, partial(encode, self._network)))

    def fit(self, training: Training) -> Output:
        with loading(self.model):
            self._open(self.model, identity(self.model))
        return training.play(self)

    def save(self, folder: Path) -> None:
        open_network(self._source).save(str(folder / "model"), create_model_card=False)
        (folder / "identity").write_text(self._identity, encoding="utf-8")

    def load(self, folder: Path) -> None:
        self._open(str(folder / "model"), (folder / "identity").read_text(encoding="utf-8"))

    def _open(self, source: str, digest: str) -> None:
        self._source, self._identity = source, digest
        self._network = quicken(open_network(source))
        self._store = VectorStore(digest) if self.cache else None
