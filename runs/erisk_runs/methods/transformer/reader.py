"""A transformer's judgement of a writing, learnt as well as the hardware allows."""

from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from erisk_runs.core.folds import Training
from erisk_runs.core.output import Output
from erisk_runs.core.parts import Part
from erisk_runs.core.stage import Batch, Stage
from erisk_runs.methods.classify import Classify
from erisk_runs.methods.linear import PENALTY, Linear, apply, cross_fit, fit_writings
from erisk_runs.methods.transformer.encoder import Transformer
from erisk_runs.support.hardware import has_gpu
from erisk_runs.support.hub import DEFAULT_MODEL, ModelName
from erisk_runs.support.settings import optional, validated

FROZEN = {"model", "prompt", "int8", "cache"}
FINE_TUNING = {"kind": "fine-tuned", "max_tokens": 256, "epochs": 2, "balance": 1}


class Reader(Linear):
    """Log-odds: of a fine-tuned model, or of a regression on a frozen one's vectors.

    Its input is the `classify` or `transformer` stage that its settings imply, and it stores that.
    """

    model: ModelName = DEFAULT_MODEL
    fine_tune: bool | None = None  # by default, if training finds a GPU
    prompt: str | None = optional(None)  # these three are the frozen model's
    int8: bool | None = None
    cache: bool = False
    reads: Part = optional("own")
    last: int = optional(1)
    neutral: ClassVar = ("cache",)
    _body: Classify | Transformer

    def model_post_init(self, _context: Any) -> None:
        self.fine_tune = has_gpu() if self.fine_tune is None else self.fine_tune
        self.int8 = not has_gpu() if self.int8 is None else self.int8
        text = {"reads": self.reads, "last": self.last}
        if self.fine_tune:
            self._body = validated(
                Classify, text | {"classifier": FINE_TUNING | {"model": self.model}}
            )
        else:
            self._body = validated(Transformer, text | self.model_dump(include=FROZEN))

    @property
    def inputs(self) -> list[Stage]:
        return self.implied

    @property
    def implied(self) -> list[Stage]:
        return [self._body]

    @property
    def tolerance(self) -> float:
        return 0.2 if self.fine_tune else 0.01  # of half precision

    def step(self, batch: Batch) -> Output:
        [read] = batch.inputs
        return (
            _log_odds(read)
            if self.fine_tune
            else Output(apply(self._arrays["model"], read.vectors))
        )

    def fit(self, training: Training) -> Output:
        read = training.outputs[self._body]
        if self.fine_tune:
            return _log_odds(read)
        learn = partial(fit_writings, read.vectors, training, penalty=PENALTY)
        model, scores = cross_fit(learn, read.vectors, training)
        self._arrays = {"model": model}
        return scores

    def save(self, folder: Path) -> None:
        (folder / self._body.kind).mkdir()
        self._body.save(folder / self._body.kind)
        if not self.fine_tune:
            (folder / "meaning").mkdir()
            super().save(folder / "meaning")

    def load(self, folder: Path) -> None:
        self._body.load(folder / self._body.kind)
        if not self.fine_tune:
            super().load(folder / "meaning")


def _log_odds(output: Output) -> Output:
    return Output(np.log((output.scores + 1e-6) / (1 - output.scores + 1e-6)))
