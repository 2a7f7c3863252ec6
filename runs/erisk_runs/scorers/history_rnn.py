"""UC3M's models B, C and E: a recurrent network over a user's latest words or writings."""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from safetensors.torch import load_file, save_model

from erisk_runs.errors import InputError
from erisk_runs.networks.authors import LABELS, by_author
from erisk_runs.networks.inputs import Inputs
from erisk_runs.networks.layers import Reader, Recurrence, Recurrent, Standardised
from erisk_runs.networks.loop import WEIGHTS, Schedule, run_network, seeded, train_network
from erisk_runs.networks.objective import Objective
from erisk_runs.networks.vocabulary import Reading, Vocabulary
from erisk_runs.scorers.classify import Classify
from erisk_runs.stage import Batch, Floats, Ints, Output, Stage, Step
from erisk_runs.training import Training
from erisk_runs.writing import Writing

WORDS, WRITINGS = 350, 30  # the usual windows
GROWTH = 1.5  # from one length of a history that is learned from to the next

Items = NDArray[Any]  # word numbers, or writings' vectors in half precision


class HistoryRnn(Stage, Schedule, Reading, Recurrence):
    """The probability that a user is at risk, from their last `window` words or writings.

    With an `encoder` it reads each writing's vector, and otherwise words. The window is the state.
    """

    encoder: Stage | None = None
    window: int | None = Field(None, ge=1, le=10_000)
    patience: int = Field(2, ge=1)
    _vocabulary: Vocabulary
    _network: Reader

    @property
    def stateful(self) -> bool:
        return True

    @property
    def needs_training(self) -> bool:
        return True

    @property
    def tolerance(self) -> float:
        return self.rounding

    def step(self, batch: Batch) -> Step:
        vectors = batch.inputs[0] if self.encoder else None
        if isinstance(self.encoder, Classify):
            vectors = batch.inputs[0][:, 1:]
        windows = []
        for state, new in zip(batch.states, self._items(batch.writings, vectors), strict=True):
            past = np.frombuffer(b64decode(state or ""), new.dtype).reshape(-1, *new.shape[1:])
            windows.append(np.concatenate([past, new])[-self._span :])
        return Step(self._scores(windows), [b64encode(w.tobytes()).decode() for w in windows])

    def fit(self, training: Training) -> Output:
        scores = np.empty(len(training.writings))
        for seen, held in training.splits():
            windows = self._learn(training, seen, int(training.fold[training.owner[held[0]]]))
            scores[held] = self._scores([windows[row] for row in held])
        self._learn(training, np.arange(len(scores)), None)
        return scores

    def save(self, folder: Path) -> None:
        if not self.encoder:
            self._vocabulary.write(folder)
        save_model(self._network, str(folder / WEIGHTS))

    def load(self, folder: Path) -> None:
        if not self.encoder:
            self._vocabulary = Vocabulary.read(self, folder)
        weights = load_file(folder / WEIGHTS)
        self._network = self._build(weights["embedding.centre"][None] if self.encoder else None)
        self._network.to(self.place).load_state_dict(weights)

    @property
    def _span(self) -> int:
        return self.window or (WRITINGS if self.encoder else WORDS)

    def _learn(self, training: Training, rows: Ints, fold: int | None) -> list[Items]:
        """Learn from these users' histories at growing lengths. Returns every row's window."""
        vectors = None
        if isinstance(self.encoder, Classify):
            vectors = self.encoder.vectors_for(training, fold)
        elif self.encoder:
            vectors = training.output(self.encoder)
        else:
            self._vocabulary = Vocabulary.learn(self, [training.writings[r].content for r in rows])
        windows = _windows(self._items(training.writings, vectors), training, self._span)
        sample = None if vectors is None else torch.tensor(vectors[rows], dtype=torch.float32)
        rows = rows[np.isin(training.position[rows] + 1, np.ceil(GROWTH ** np.arange(30)))]
        inputs = Inputs.sequences([windows[row] for row in rows])
        with seeded(training.seed):
            self._network = self._build(sample)
            objective = Objective(multi_label=False, loss=self.loss)
            train_network(self._network, inputs, *by_author(training, rows), self, objective)
        return windows

    def _items(self, writings: Sequence[Writing], vectors: Output | None) -> list[Items]:
        """What each writing adds to its user's window."""
        if vectors is None:
            return [self._vocabulary.numbers(writing.content) for writing in writings]
        if not isinstance(vectors, np.ndarray) or vectors.ndim != 2:
            raise InputError("the 'encoder' of history-rnn must give dense vectors, as 'dan' does")
        return list(vectors.astype(np.float16)[:, None])

    def _build(self, sample: torch.Tensor | None) -> Reader:
        first = self._vocabulary.embedding() if sample is None else Standardised(sample)
        return Reader(first, Recurrent(first.embedding_dim, self), self, len(LABELS))

    def _scores(self, windows: Sequence[Items]) -> Floats:
        logits = run_network(self._network, Inputs.sequences(windows), self).logits
        return logits.double().softmax(dim=1)[:, 1].numpy()


def _windows(items: list[Items], training: Training, span: int) -> list[Items]:
    """The window after each row, as views of one array."""
    ends = np.cumsum([0, *map(len, items)])
    firsts = np.maximum(ends[1:] - span, ends[training.starts[training.owner]])
    joined = np.concatenate(items)
    return [joined[first:end] for first, end in zip(firsts, ends[1:], strict=True)]
