"""UC3M's networks: an embedding, a convolution or a recurrence, a dense layer and the output."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Literal

import torch
from pydantic import BaseModel, Field
from torch import Tensor, nn

from erisk_runs.classifiers.base import Examples, Post
from erisk_runs.classifiers.inputs import Inputs
from erisk_runs.classifiers.loop import Outputs
from erisk_runs.classifiers.network import Network
from erisk_runs.classifiers.vocabulary import Reading, Vocabulary


class Shape(BaseModel):
    size: int = Field(64, ge=1)  # filters, or recurrent units in each direction
    dense: int = Field(32, ge=1)  # the width of the layer before the head
    dropout: float = Field(0.3, ge=0, lt=1)


class Recurrence(Shape):
    cell: Literal["gru", "lstm"] = "gru"
    bidirectional: bool = False
    attention: bool = True


class SequenceNetwork(nn.Module):
    """`summary` makes one vector of a sequence. Padding moves no output."""

    def __init__(
        self, embedding: nn.Module, summary: Convolution | Recurrent, shape: Shape, labels: int
    ) -> None:
        super().__init__()
        self.embedding, self.summary, self.dropout = embedding, summary, nn.Dropout(shape.dropout)
        self.dense = nn.Linear(summary.width, shape.dense)
        self.head = nn.Linear(shape.dense, labels)

    def forward(self, items: Tensor, lengths: Tensor) -> Outputs:
        summaries = self.summary(self.embedding(items), lengths.clamp(min=1))
        vectors = self.dense(self.dropout(summaries)).relu()
        return Outputs(self.head(vectors), vectors)


class Standardised(nn.Module):
    """In place of an embedding: vectors scaled by the mean and spread of a sample of them."""

    centre: Tensor
    spread: Tensor

    def __init__(self, sample: Tensor) -> None:
        super().__init__()
        spread = sample.std(dim=0, correction=0)
        self.embedding_dim = len(spread)
        self.register_buffer("centre", sample.mean(dim=0))
        self.register_buffer("spread", spread.clamp(min=float(spread.mean()) + 1e-6))

    def forward(self, vectors: Tensor) -> Tensor:
        return (vectors - self.centre) / self.spread


class Convolution(nn.Module):
    """Each filter's strongest answer anywhere in the sequence."""

    def __init__(self, inputs: int, filters: int, kernel: int) -> None:
        super().__init__()
        self.width, self.kernel = filters, kernel
        self.filters = nn.Linear(inputs * kernel, filters)

    def forward(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        # A matrix product, since Conv1d compiles a kernel for each new length on a CPU.
        places, vectors = vectors.shape[1], nn.functional.pad(vectors, (0, 0, 0, self.kernel - 1))
        spans = torch.cat([vectors[:, n : n + places] for n in range(self.kernel)], dim=2)
        answers: Tensor = self.filters(spans)
        return _masked(answers, lengths).max(dim=1).values.relu()


class Recurrent(nn.Module):
    """The last state of each direction or, with attention, a weighted mean of all states."""

    def __init__(self, inputs: int, shape: Recurrence) -> None:
        super().__init__()
        cell = nn.GRU if shape.cell == "gru" else nn.LSTM
        self.width = shape.size * (1 + shape.bidirectional)
        self.onward = cell(inputs, shape.size, batch_first=True)
        self.back = cell(inputs, shape.size, batch_first=True) if shape.bidirectional else None
        self.attention = nn.Linear(self.width, 1) if shape.attention else None

    def forward(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        rows, places = (torch.arange(n, device=vectors.device) for n in vectors.shape[:2])
        states: Tensor = self.onward(vectors)[0]
        last = states[rows, lengths - 1]
        if self.back:
            # Each row is reversed within its length: packed sequences train far slower on a CPU.
            mirror = rows[:, None], (lengths[:, None] - 1 - places) % len(places)
            back = self.back(vectors[mirror])[0][mirror]
            states, last = torch.cat([states, back], dim=2), torch.cat([last, back[:, 0]], dim=1)
        if not self.attention:
            return last
        return (_masked(self.attention(states), lengths).softmax(dim=1) * states).sum(dim=1)


def _masked(values: Tensor, lengths: Tensor) -> Tensor:
    padding = torch.arange(values.shape[1], device=values.device) >= lengths[:, None]
    return values.masked_fill(padding.unsqueeze(-1), -torch.inf)


class Embedded(Network, Reading, Shape):
    """Reads the first `length` words or characters that cleaning and the vocabulary leave."""

    length: int = Field(50, ge=1)
    patience: int = Field(2, ge=1)
    _vocabulary: Vocabulary

    def summary(self) -> Convolution | Recurrent:
        raise NotImplementedError

    def prepare(self, examples: Examples) -> None:
        texts = [post.text for post in compress(examples.posts, ~examples.held_out)]
        self._vocabulary = Vocabulary.learn(self, texts)

    def inputs(self, posts: Sequence[Post]) -> Inputs:
        return Inputs.sequences([self._vocabulary.numbers(p.text)[: self.length] for p in posts])

    def build(self) -> SequenceNetwork:
        return SequenceNetwork(self._vocabulary.embedding(), self.summary(), self, len(self.labels))

    def write(self, folder: Path) -> None:
        self._vocabulary.write(folder)
        super().write(folder)

    def read(self, folder: Path) -> None:
        self._vocabulary = Vocabulary.read(self, folder)
        super().read(folder)


class Cnn(Embedded):
    kernel: int = Field(3, ge=1)

    def summary(self) -> Convolution:
        return Convolution(self.embedding, self.size, self.kernel)


class Rnn(Embedded, Recurrence):
    length: int = Field(350, ge=1)

    def summary(self) -> Recurrent:
        return Recurrent(self.embedding, self)
