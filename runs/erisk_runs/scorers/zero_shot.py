"""Whether an NLI model finds that a writing is about a description. Nothing is trained."""

import re
from typing import Any

import numpy as np
from pydantic import Field

from erisk_runs.cache import CachedScorer
from erisk_runs.classifiers import Post, zero_shot
from erisk_runs.classifiers.nli import NLI_MODEL, TEMPLATE, Template
from erisk_runs.errors import InputError
from erisk_runs.hub import ModelName, identity, loading
from erisk_runs.scorers.likeness import Likeness
from erisk_runs.stage import Batch, Step


class ZeroShot(CachedScorer):
    """The probability of the likeliest of the description's topics, which commas separate.

    With `others`, it is weighed against their likeliest, and is over 0.5 when it beats them all.
    """

    description: str = ""
    like: Likeness | None = None  # a stage whose description to take instead
    others: str = ""
    model: ModelName = NLI_MODEL
    template: Template = TEMPLATE
    max_tokens: int = Field(128, ge=8)
    _classifier: zero_shot.ZeroShot
    _identity: str

    def model_post_init(self, _context: Any) -> None:
        if bool(self.like) == bool(_topics(self.description)):
            raise InputError("give either a 'description' of the condition, or a stage as 'like'")
        if shared := set(self._wanted) & set(_topics(self.others)):
            raise InputError(f"'{min(shared)}' is both in the description and among 'others'")
        self._classifier = zero_shot.ZeroShot(
            model=self.model,
            template=self.template,
            max_tokens=self.max_tokens,
            descriptions={topic: topic for topic in self._wanted + _topics(self.others)},
        )
        self._classifier.start(multi_label=not _topics(self.others))
        with loading(self.model):
            self._identity = identity(self.model)

    @property
    def tolerance(self) -> float:
        return self._classifier.tolerance

    @property
    def borrowed(self) -> str:
        return self._identity

    def version(self) -> str:
        return ", ".join(self._wanted)

    def score(self, batch: Batch) -> Step:
        posts = [Post(writing.content) for writing in batch.writings]
        wanted, others = np.hsplit(self._classifier.predict(posts), [len(self._wanted)])
        best = wanted.max(axis=1)
        scores = best / (best + others.max(axis=1)) if others.size else best
        return Step(scores * [bool(post.text) for post in posts])

    @property
    def _wanted(self) -> list[str]:
        return _topics(self.like.description if self.like else self.description)


def _topics(description: str) -> list[str]:
    """NLI models entail a short hypothesis far more readily than a list."""
    parts = (part.strip(" \t\r.") for part in re.split(r"[,;\n]", description))
    return list(dict.fromkeys(filter(None, parts)))
