"""What UC3M's classifiers of single posts share."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path

from pydantic import Field

from erisk_runs.classifiers._network import Network
from erisk_runs.networks.examples import Examples, Post
from erisk_runs.networks.inputs import Inputs
from erisk_runs.networks.layers import Convolution, Reader, Recurrent, Shape
from erisk_runs.networks.vocabulary import Reading, Vocabulary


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

    def build(self) -> Reader:
        return Reader(self._vocabulary.embedding(), self.summary(), self, len(self.labels))

    def write(self, folder: Path) -> None:
        self._vocabulary.write(folder)
        super().write(folder)

    def read(self, folder: Path) -> None:
        self._vocabulary = Vocabulary.read(self, folder)
        super().read(folder)
