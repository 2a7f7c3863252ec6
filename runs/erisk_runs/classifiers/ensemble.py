"""UMUTeam's ensembles: several classifiers of one task, whose answers are pooled."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field, SerializeAsAny

from erisk_runs.classifiers.base import Classifier, Examples, Post, Targets
from erisk_runs.support.arrays import Floats
from erisk_runs.support.errors import InputError, some

Pooling = Literal["mode", "mean", "highest"]


class Ensemble(Classifier):
    """The parts are trained first, unless they come trained."""

    parts: list[SerializeAsAny[Classifier]] = Field(min_length=1)
    by: Pooling = "mean"

    def learn(self, examples: Examples) -> None:
        for number, part in enumerate(self.parts, 1):
            if part.fitted and (part.labels, part.multi_label) != (self.labels, self.multi_label):
                raise InputError(
                    f"part {number} of the ensemble was trained for another task "
                    f"({some(part.labels)}); a 'stack' joins models of different tasks"
                )
        for number, part in enumerate(self.parts):
            if not part.fitted:  # each with a seed of its own, or like parts would agree
                part.fit(*examples._replace(seed=examples.seed + number))

    def predict(self, posts: Sequence[Post]) -> Floats:
        answers = [Targets(self.labels, p.predict(posts), self.multi_label) for p in self.parts]
        return pool(answers, self.by)


def pool(answers: Sequence[Targets], by: Pooling) -> Floats:
    """By `mode`, the mean counts as one more part, which breaks ties and overturns no lead."""
    shares = np.array([answer.shares for answer in answers])
    if by == "highest":
        highest = shares.max(axis=0)
        total = 1 if answers[0].multi_label else highest.sum(axis=1, keepdims=True)
        return np.asarray(highest / total)
    votes = [answer.hardened().shares for answer in answers] if by == "mode" else []
    return np.asarray(np.mean([*votes, shares.mean(axis=0)], axis=0))
