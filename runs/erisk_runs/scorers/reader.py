"""A transformer's judgement of a writing, learnt as well as the hardware allows."""

from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import numpy as np

from erisk_runs.encoders.transformer import Transformer
from erisk_runs.hub import DEFAULT_MODEL, ModelName
from erisk_runs.networks.hardware import has_gpu
from erisk_runs.scorers.classify import Classify
from erisk_runs.scorers.meaning import Meaning
from erisk_runs.stage import Batch, Output, Stage, Step, in_order
from erisk_runs.training import Training

FINE_TUNING = {"kind": "fine-tuned", "max_tokens": 256, "epochs": 2, "balance": 1}


class Reader(Stage):
    """Its score is in log-odds.

    Frozen, it is `meaning` over `transformer`; fine-tuned, it is `classify` with `fine-tuned`.
    """

    model: ModelName = DEFAULT_MODEL
    fine_tune: bool | None = None  # by default, if training finds a GPU
    int8: bool | None = None  # these two are the frozen transformer's
    cache: bool = False
    neutral: ClassVar = ("cache",)
    _chain: list[Stage]  # each draws on the one before

    @property
    def needs_training(self) -> bool:
        return True

    @property
    def tolerance(self) -> float:
        return 0.2 if self.fine_tune else 0.01  # of half precision

    def step(self, batch: Batch) -> Step:
        for stage in self._chain:
            batch = replace(batch, inputs=[stage.step(batch).output])
        return Step(self._log_odds(batch.inputs[0]))

    def fit(self, training: Training) -> Output:
        self.fine_tune = has_gpu() if self.fine_tune is None else self.fine_tune
        self.int8 = not has_gpu() if self.int8 is None else self.int8
        self._chain = self._assemble()
        return self._log_odds(training.output(self._chain[-1]))

    def save(self, folder: Path) -> None:
        for stage in self._chain:
            (folder / stage.kind).mkdir()
            stage.save(folder / stage.kind)

    def load(self, folder: Path) -> None:
        self._chain = self._assemble()
        for stage in self._chain:
            stage.load(folder / stage.kind)

    def _assemble(self) -> list[Stage]:
        if self.fine_tune:
            return [Classify.model_validate({"classifier": FINE_TUNING | {"model": self.model}})]
        encoder = Transformer(model=self.model, int8=self.int8, cache=self.cache)
        return in_order([Meaning(encoder=encoder)])

    def _log_odds(self, output: Output) -> Output:
        return np.log((output + 1e-6) / (1 - output + 1e-6)) if self.fine_tune else output
