"""How close a writing's meaning is to a description. Nothing is trained."""

from pathlib import Path
from typing import Any

from erisk_runs.encoders.transformer import Transformer
from erisk_runs.errors import InputError
from erisk_runs.stage import Batch, Floats, Output, Step
from erisk_runs.training import Training
from erisk_runs.writing import Writing


class Likeness(Transformer):
    """The cosine of the writing's and the description's sentence vectors; 0 if blank."""

    description: str
    _described: Floats

    def model_post_init(self, _context: Any) -> None:
        if not any(map(str.isalpha, self.description)):
            raise InputError(
                "its 'description' is empty. Give the condition's names and signs in the runs "
                'file, or add --set STAGE.description="gambling, betting, losing money" '
                "with this stage's name"
            )
        self.open()
        described = Batch([Writing("", 0, text=self.description)], probe=True)  # so no cache yet
        self._described = super().step(described).output[0]

    @property
    def needs_training(self) -> bool:
        return False

    @property
    def borrowed(self) -> str:
        return self._identity

    def step(self, batch: Batch) -> Step:
        return Step(super().step(batch).output @ self._described)

    def fit(self, training: Training) -> Output:
        return training.play(self)

    def save(self, folder: Path) -> None:
        """The model is found by its name."""

    def load(self, folder: Path) -> None:
        """It is open already."""
