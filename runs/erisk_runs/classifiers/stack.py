"""DRIM's stack: classifiers of different tasks, frozen under a new head."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from erisk_runs.classifiers._base import AnyClassifier
from erisk_runs.classifiers._integration import Integration
from erisk_runs.errors import InputError
from erisk_runs.networks.examples import Examples, Post
from erisk_runs.stage import Floats

LEAST = 1e-9  # keeps the logit of a certain answer finite


class Stack(Integration):
    """The head reads the parts' answers, after their softmax or before it."""

    parts: list[AnyClassifier] = Field(min_length=1)
    reads: Literal["probabilities", "logits"] = "logits"

    def prepare(self, examples: Examples) -> None:
        if not all(part.fitted for part in self.parts):
            raise InputError("a stack's 'parts' are the folders of models that are trained already")

    def views(self, posts: Sequence[Post]) -> list[Floats]:
        answers = [part.predict(posts) for part in self.parts]
        if self.reads == "probabilities":
            return answers
        return [np.log((p + LEAST) / (1 - p + LEAST)) for p in answers]
