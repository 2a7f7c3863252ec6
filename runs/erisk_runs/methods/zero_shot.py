"""Scorers that need no training, only a description of the condition."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from erisk_runs.classifiers import Post, nli
from erisk_runs.classifiers.nli import NLI_MODEL, TEMPLATE, Template
from erisk_runs.core.cached import CachedStage
from erisk_runs.core.output import Gives, Output
from erisk_runs.core.stage import Batch, Reason
from erisk_runs.core.writing import Writing
from erisk_runs.methods.symptoms import Condition, SymptomList, files_of
from erisk_runs.methods.transformer.encoder import Transformer
from erisk_runs.support.arrays import Floats
from erisk_runs.support.errors import InputError
from erisk_runs.support.hub import ModelName, identity, loading
from erisk_runs.support.settings import optional


class Likeness(Transformer):
    """The cosine of the writing's and the description's sentence vectors; 0 if blank.

    With `symptoms`, the cosine with the nearest of them has an equal say.
    """

    gives = Gives.SCORES

    description: str = ""
    symptoms: Condition = optional("")
    _described: Floats
    _list: SymptomList
    _symptoms: Floats

    def model_post_init(self, _context: Any) -> None:
        if self.symptoms:
            self._list = SymptomList.read(self.symptoms)
            self.description = self.description or self._list.description
        if not any(map(str.isalpha, self.description)):
            raise InputError(
                "its 'description' is empty. Give the condition's names and signs in the runs "
                'file, or add --set STAGE.description="gambling, betting, losing money" '
                "with this stage's name"
            )
        self.open()
        described = Batch([Writing("", 0, text=self.description)], probe=True)  # so no cache yet
        self._described = super().step(described).vectors[0]
        if self.symptoms:
            self._symptoms = self.vectors_of(self._list.symptoms)

    @property
    def needs_training(self) -> bool:
        return False

    @property
    def pretrained_identity(self) -> str:
        return self._identity

    def step(self, batch: Batch) -> Output:
        vectors = super().step(batch).vectors
        scores = vectors @ self._described
        if self.symptoms:
            scores = (scores + (vectors @ self._symptoms.T).max(axis=1)) / 2
        return Output(scores)

    def explain(self, batch: Batch) -> list[Reason]:
        if not self.symptoms:
            return []
        return self._list.nearest(self._symptoms @ super().step(self.as_read(batch)).vectors[0])

    def sources(self) -> list[Path]:
        return files_of(self.symptoms)

    @property
    def loaded_sources(self) -> str:
        return self._list.digest(self.symptoms) if self.symptoms else ""

    def save(self, folder: Path) -> None:
        """The model is found by its name."""

    def load(self, folder: Path) -> None:
        """It is open already."""


class ZeroShot(CachedStage):
    """The probability of the likeliest of the description's topics, which commas separate.

    With `others`, it is weighed against their likeliest, and is over 0.5 when it beats them all.
    """

    description: str = ""
    like: Likeness | None = None  # a stage whose description to take instead
    others: str = ""
    model: ModelName = NLI_MODEL
    template: Template = TEMPLATE
    max_tokens: int = Field(128, ge=8)
    _classifier: nli.ZeroShot
    _identity: str
    _wanted: list[str]

    def model_post_init(self, _context: Any) -> None:
        if bool(self.like) == bool(_topics(self.description)):
            raise InputError("give either a 'description' of the condition, or a stage as 'like'")
        self._wanted = _topics(self.like.description if self.like else self.description)
        if shared := set(self._wanted) & set(_topics(self.others)):
            raise InputError(f"'{min(shared)}' is both in the description and among 'others'")
        self._classifier = nli.ZeroShot(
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
    def pretrained_identity(self) -> str:
        return self._identity

    @property
    def cached_by_default(self) -> bool:
        return True

    def version(self) -> str:
        return ", ".join(self._wanted)

    def compute(self, batch: Batch) -> Output:
        posts = [Post(writing.content) for writing in batch.writings]
        wanted, others = np.hsplit(self._classifier.predict(posts), [len(self._wanted)])
        best = wanted.max(axis=1)
        scores = best / (best + others.max(axis=1)) if others.size else best
        return Output(scores * [bool(post.text) for post in posts])


def _topics(description: str) -> list[str]:
    """NLI models entail a short hypothesis far more readily than a list."""
    parts = (part.strip(" \t\r.") for part in re.split(r"[,;\n]", description))
    return list(dict.fromkeys(filter(None, parts)))
