"""Small networks over other views of a post: UMUTeam's knowledge integration and DRIM's stack."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from pydantic import Field, SerializeAsAny
from safetensors.numpy import load_file, save_file

from erisk_runs.classifiers.base import Classifier, Examples, Post
from erisk_runs.classifiers.inputs import Inputs
from erisk_runs.classifiers.loop import Outputs, seeded, train_network
from erisk_runs.classifiers.network import Network
from erisk_runs.classifiers.style import FEATURES, style_of
from erisk_runs.support.arrays import Floats
from erisk_runs.support.errors import InputError

SCALES = "scales.safetensors"
LEAST = 1e-9  # keeps the logit of a certain answer finite


class Integration(Network):
    """Each view is standardised and has a layer of its own; one more layer joins them."""

    width: int = Field(64, ge=1)
    dropout: float = Field(0.2, ge=0, lt=1)
    batch: int = Field(64, ge=1)
    _scales: dict[str, Floats]  # of each view: the means, then the spreads

    def views(self, posts: Sequence[Post]) -> list[Floats]:
        raise NotImplementedError

    def learn(self, examples: Examples) -> None:
        """Views are costly, so one pass serves both the scales and the training."""
        self.prepare(examples)
        views, (_, targets, held_out, seed) = self.views(examples.posts), examples
        self._scales = {str(n): _scale(view[~held_out]) for n, view in enumerate(views)}
        with seeded(seed):
            self._network = network = self.build()
            train_network(network, self._scaled(views), targets, held_out, self, self.objective)

    def inputs(self, posts: Sequence[Post]) -> Inputs:
        return self._scaled(self.views(posts))

    def build(self) -> torch.nn.Module:
        widths = {name: scale.shape[1] for name, scale in sorted(self._scales.items())}
        return _Branches(widths, self.width, self.dropout, len(self.labels))

    def write(self, folder: Path) -> None:
        save_file(self._scales, folder / SCALES)
        super().write(folder)

    def read(self, folder: Path) -> None:
        self._scales = load_file(folder / SCALES)
        super().read(folder)

    def _scaled(self, views: list[Floats]) -> Inputs:
        scaled = {}
        for number, view in enumerate(views):
            mean, spread = self._scales[str(number)]
            scaled[str(number)] = (view - mean) / spread
        return Inputs.fixed(**scaled)


def _scale(view: Floats) -> Floats:
    spread = view.std(axis=0)
    return np.array([view.mean(axis=0), np.where(spread > 1e-6, spread, 1)], np.float32)


class _Branches(torch.nn.Module):
    def __init__(self, widths: dict[str, int], width: int, dropout: float, labels: int) -> None:
        super().__init__()

        def layer(inputs: int) -> torch.nn.Module:
            parts = torch.nn.Linear(inputs, width), torch.nn.ReLU(), torch.nn.Dropout(dropout)
            return torch.nn.Sequential(*parts)

        self.branches = torch.nn.ModuleDict({name: layer(size) for name, size in widths.items()})
        self.join = layer(width * len(widths))
        self.head = torch.nn.Linear(width, labels)

    def forward(self, **views: torch.Tensor) -> Outputs:
        apart = [branch(views[name]) for name, branch in self.branches.items()]
        vectors = self.join(torch.cat(apart, dim=1))
        return Outputs(self.head(vectors), vectors)


class Linguistic(Integration):
    """Its vectors are the features themselves, for knowledge integration to draw on."""

    def vectors(self, posts: Sequence[Post]) -> Floats:
        return np.reshape([style_of(post.text) for post in posts], (len(posts), len(FEATURES)))

    def predict_with_vectors(self, posts: Sequence[Post]) -> tuple[Floats, Floats]:
        return self.predict(posts), self.vectors(posts)

    def views(self, posts: Sequence[Post]) -> list[Floats]:
        return [self.vectors(posts)]


class KnowledgeIntegration(Integration):
    """The parts are trained first, unless they come trained, and then stay as they are."""

    parts: list[SerializeAsAny[Classifier]] = Field(min_length=1)

    def prepare(self, examples: Examples) -> None:
        for part in self.parts:
            if not part.fitted:
                part.fit(*examples)

    def views(self, posts: Sequence[Post]) -> list[Floats]:
        return [part.vectors(posts) for part in self.parts]


class Stack(Integration):
    """The head reads the parts' answers, after their softmax or before it."""

    parts: list[SerializeAsAny[Classifier]] = Field(min_length=1)
    reads: Literal["probabilities", "logits"] = "logits"

    def prepare(self, examples: Examples) -> None:
        if not all(part.fitted for part in self.parts):
            raise InputError("a stack's 'parts' are the folders of models that are trained already")

    def views(self, posts: Sequence[Post]) -> list[Floats]:
        answers = [part.predict(posts) for part in self.parts]
        if self.reads == "probabilities":
            return answers
        return [np.log((p + LEAST) / (1 - p + LEAST)) for p in answers]
