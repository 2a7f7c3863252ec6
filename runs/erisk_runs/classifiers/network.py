"""A classifier that is one network, trained by the common loop."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_model

from erisk_runs.classifiers.base import Classifier, Examples, Post
from erisk_runs.classifiers.inputs import Inputs
from erisk_runs.classifiers.loop import (
    WEIGHTS,
    Objective,
    Outputs,
    Schedule,
    run_network,
    save_weights,
    seeded,
    train_network,
)
from erisk_runs.support.arrays import Floats
from erisk_runs.support.threads import one_torch_thread


class Network(Classifier, Schedule):
    """A kind implements `inputs` and `build`, and `prepare` if it learns anything beforehand.

    What `prepare` learned is added to `write`, and read back before `super().read` builds.
    """

    _network: torch.nn.Module

    def prepare(self, examples: Examples) -> None:
        """Learn what `inputs` and `build` need, such as a vocabulary or the members."""

    def inputs(self, posts: Sequence[Post]) -> Inputs:
        raise NotImplementedError

    def build(self) -> torch.nn.Module:
        """A network that takes a batch of `inputs` by name and returns `Outputs`."""
        raise NotImplementedError

    @property
    def objective(self) -> Objective:
        return Objective(self.multi_label, self.loss)

    @property
    def usual_rate(self) -> float:
        return 1e-3

    @property
    def tolerance(self) -> float:
        return max(super().tolerance, self.rounding)

    def learn(self, examples: Examples) -> None:
        with seeded(examples.seed):
            self.prepare(examples)
            inputs = self.inputs(examples.posts)
            self._network = network = self.build()
            targets, held_out = examples.targets, examples.held_out
            train_network(network, inputs, targets, held_out, self, self.objective, self.usual_rate)

    def predict(self, posts: Sequence[Post]) -> Floats:
        return self._read_out(posts)[0] if posts else np.empty((0, len(self.labels)))

    def vectors(self, posts: Sequence[Post]) -> Floats:
        return self._read_out(posts)[1]

    def predict_with_vectors(self, posts: Sequence[Post]) -> tuple[Floats, Floats]:
        return self._read_out(posts)

    def run(self, posts: Sequence[Post]) -> Outputs:
        return run_network(self._network, self.inputs(posts), self)

    def write(self, folder: Path) -> None:
        save_weights(self._network, folder)

    @one_torch_thread()
    def read(self, folder: Path) -> None:
        self._network = self.build()
        load_model(self._network, folder / WEIGHTS)
        self._network.to(self.place)

    def _read_out(self, posts: Sequence[Post]) -> tuple[Floats, Floats]:
        outputs = self.run(posts or [Post("")])
        probabilities = self.objective.probabilities(outputs.logits.double())
        return probabilities.numpy()[: len(posts)], outputs.vectors.numpy()[: len(posts)]
