"""A scorer that learns, from their authors' labels, which writings tell of the condition."""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from erisk_runs.linear.logistic import apply
from erisk_runs.progress import track
from erisk_runs.stage import Floats, Ints, Output, Stage
from erisk_runs.training import Training


class LinearScorer(Stage):
    _arrays: dict[str, Floats]  # all that is learnt; "model" is the coefficients and intercept

    @property
    def needs_training(self) -> bool:
        return True

    def learn(self, features: Output, training: Training, rows: Ints) -> Floats:
        """A model of these rows alone."""
        raise NotImplementedError

    def cross_fit(self, features: Output, training: Training) -> tuple[Floats, Floats]:
        """The model of all users, and every row's held-out score."""
        scores = np.empty(features.shape[0])
        for seen, held in track(list(training.splits()), self.kind):
            scores[held] = apply(self.learn(features, training, seen), features[held])
        return self.learn(features, training, np.arange(len(scores))), scores

    def save(self, folder: Path) -> None:
        save_file(self._arrays, folder / "model.safetensors")

    def load(self, folder: Path) -> None:
        self._arrays = load_file(folder / "model.safetensors")
