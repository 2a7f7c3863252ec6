"""UC3M's models B, C and E: a recurrent network over a user's latest words or writings."""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from safetensors.torch import load_file

from erisk_runs.classifiers.inputs import Inputs
from erisk_runs.classifiers.loop import (
    WEIGHTS,
    Objective,
    Schedule,
    run_network,
    save_weights,
    seeded,
    train_network,
)
from erisk_runs.classifiers.uc3m import Recurrence, Recurrent, SequenceNetwork, Standardised
from erisk_runs.classifiers.vocabulary import Reading, Vocabulary
from erisk_runs.core.folds import PREFIXES, Fold, Training
from erisk_runs.core.output import Gives, Output
from erisk_runs.core.stage import Batch, Encoder, TextStage
from erisk_runs.core.writing import Writing
from erisk_runs.methods.classify import LABELS, by_author
from erisk_runs.support.arrays import Floats, Ints, Matrix, is_dense
from erisk_runs.support.errors import InputError
from erisk_runs.support.threads import one_torch_thread

WORDS, WRITINGS = 350, 30  # the usual windows

Items = NDArray[Any]  # word numbers, or writings' vectors in half precision


class HistoryRnn(TextStage, Schedule, Reading, Recurrence):
    """The probability that a user is at risk, from their last `window` words or writings.

    With an `encoder` it reads each writing's vector, and otherwise words. The window is the state.
    """

    gives = Gives.SCORES

    encoder: Encoder | None = None
    window: int | None = Field(None, ge=1, le=10_000)
    patience: int = Field(2, ge=1)
    _vocabulary: Vocabulary
    _network: SequenceNetwork

    @property
    def stateful(self) -> bool:
        return True

    @property
    def needs_training(self) -> bool:
        return True

    @property
    def tolerance(self) -> float:
        return self.rounding

    def step(self, batch: Batch) -> Output:
        vectors = batch.inputs[0].vectors if self.encoder else None
        windows = []
        for state, new in zip(batch.states, self._items(batch.writings, vectors), strict=True):
            past = np.frombuffer(b64decode(state or ""), new.dtype).reshape(-1, *new.shape[1:])
            windows.append(np.concatenate([past, new])[-self._span :])
        return Output(
            self._scores(windows), states=[b64encode(w.tobytes()).decode() for w in windows]
        )

    def fit(self, training: Training) -> Output:
        def attempt(fold: Fold) -> Output:
            windows = self._learn(training, fold.seen, fold.number)
            return Output(self._scores([windows[row] for row in fold.held]))

        held_out = training.held_out(attempt)
        self._learn(training, training.rows, None)
        return held_out

    def save(self, folder: Path) -> None:
        if not self.encoder:
            self._vocabulary.write(folder)
        save_weights(self._network, folder)

    @one_torch_thread()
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
        if self.encoder:
            vectors = self.encoder.vectors_for(training, fold)
        else:
            self._vocabulary = Vocabulary.learn(self, [training.writings[r].content for r in rows])
        windows = _windows(self._items(training.writings, vectors), training, self._span)
        sample = None if vectors is None else torch.tensor(vectors[rows], dtype=torch.float32)
        rows = rows[np.isin(training.position[rows] + 1, PREFIXES)]
        inputs = Inputs.sequences([windows[row] for row in rows])
        with seeded(training.seed):
            self._network = self._build(sample)
            objective = Objective(multi_label=False, loss=self.loss)
            train_network(self._network, inputs, *by_author(training, rows), self, objective)
        return windows

    def _items(self, writings: Sequence[Writing], vectors: Matrix | None) -> list[Items]:
        """What each writing adds to its user's window."""
        if vectors is None:
            return [self._vocabulary.numbers(writing.content) for writing in writings]
        if not is_dense(vectors):
            raise InputError("the 'encoder' of history-rnn must give dense vectors, as 'dan' does")
        return list(vectors.astype(np.float16)[:, None])

    def _build(self, sample: torch.Tensor | None) -> SequenceNetwork:
        first = self._vocabulary.embedding() if sample is None else Standardised(sample)
        return SequenceNetwork(first, Recurrent(first.embedding_dim, self), self, len(LABELS))

    def _scores(self, windows: Sequence[Items]) -> Floats:
        logits = run_network(self._network, Inputs.sequences(windows), self).logits
        return logits.double().softmax(dim=1)[:, 1].numpy()


def _windows(items: list[Items], training: Training, span: int) -> list[Items]:
    """The window after each row, as views of one array."""
    ends = np.cumsum([0, *map(len, items)])
    firsts = np.maximum(ends[1:] - span, ends[training.starts[training.owner]])
    joined = np.concatenate(items)
    return [joined[first:end] for first, end in zip(firsts, ends[1:], strict=True)]
