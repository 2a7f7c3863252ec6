"""The base of the scorers that learn a few arrays."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from erisk_runs.linear.examples import as_writings
from erisk_runs.linear.logistic import apply, fit_logistic
from erisk_runs.progress import track
from erisk_runs.stage import Floats, Ints, Output, Stage
from erisk_runs.training import Training

Arrays = dict[str, Floats]


class Learner(Stage):
    _arrays: Arrays

    @property
    def needs_training(self) -> bool:
        return True

    def save(self, folder: Path) -> None:
        arrays = {name: np.ascontiguousarray(array) for name, array in self._arrays.items()}
        save_file(arrays, folder / "arrays.safetensors")

    def load(self, folder: Path) -> None:
        self._arrays = load_file(folder / "arrays.safetensors")


def fit_writings(features: Output, training: Training, rows: Ints, penalty: float) -> Floats:
    """A model that tells these rows' writings apart by their authors' labels."""
    return fit_logistic(features[rows], *as_writings(training, rows), penalty)


def cross_fit(
    learn: Callable[[Ints], Floats], features: Output, training: Training
) -> tuple[Floats, Floats]:
    """The model learnt from all rows, and each row's score by a model that never met its user."""
    scores = np.empty(features.shape[0])
    for seen, held in track(list(training.splits()), "folds"):
        scores[held] = apply(learn(seen), features[held])
    return learn(np.arange(len(scores))), scores
