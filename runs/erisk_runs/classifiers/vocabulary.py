"""UC3M's preprocessing: cleaning, thinning by TF-IDF, and an embedding of what is left."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from pydantic import BaseModel, Field
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer

from erisk_runs.support.arrays import Floats, Ints, unit
from erisk_runs.support.hub import ModelName, sentence_model

MOST_CHARACTERS = 100_000  # of one text
_WORD = re.compile(r"[^\W\d_]{3,}")
_FILE = "vocabulary.json"


def clean(text: str) -> list[str]:
    """The words, without stop words, numbers, punctuation or words under three characters."""
    words = _WORD.findall(text[:MOST_CHARACTERS].lower())
    return [word for word in words if word not in ENGLISH_STOP_WORDS]


class Reading(BaseModel):
    """The settings that turn a text into a sequence of vectors."""

    unit: Literal["word", "character"] = "word"
    vocabulary: int = Field(10_000, ge=1, le=65_000)  # the most words or characters to keep
    embedding: int = Field(64, ge=1)
    pretrained: ModelName | None = None  # a sentence-transformer that the embedding starts from
    freeze_embeddings: bool = False

    def units(self, text: str) -> Sequence[str]:
        return clean(text) if self.unit == "word" else " ".join(clean(text))


@dataclass(frozen=True)
class Vocabulary:
    """Units are numbered from 1, as 0 pads. All others are dropped."""

    reading: Reading
    units: list[str]
    start: Floats | None = None  # pretrained vectors, which a stored network no longer needs

    @classmethod
    def learn(cls, reading: Reading, texts: Sequence[str]) -> Vocabulary:
        """The words with the greatest TF-IDF in all the texts, or the commonest characters."""
        split = [reading.units(text) for text in texts]
        if reading.unit == "word" and any(split):
            tfidf = TfidfVectorizer(analyzer=list, sublinear_tf=True)
            sums = tfidf.fit_transform(split).sum(axis=0).A1
            weights = Counter(dict(zip(tfidf.get_feature_names_out(), sums, strict=True)))
        else:
            weights = Counter("".join(map("".join, split)))
        units = [name for name, _ in weights.most_common(reading.vocabulary)]
        if reading.pretrained and units:
            return cls(reading, units, _pretrained(reading.pretrained, units, reading.embedding))
        return cls(reading, units)

    @classmethod
    def read(cls, reading: Reading, folder: Path) -> Vocabulary:
        return cls(reading, json.loads((folder / _FILE).read_bytes()))

    def write(self, folder: Path) -> None:
        (folder / _FILE).write_bytes(json.dumps(self.units).encode())

    def numbers(self, text: str) -> Ints:
        found = map(self._places.get, self.reading.units(text))
        return np.fromiter(filter(None, found), np.uint16)

    def embedding(self) -> torch.nn.Embedding:
        layer = torch.nn.Embedding(len(self.units) + 1, self.reading.embedding, padding_idx=0)
        layer.weight.data *= 0.1  # so that a word never learned from says little
        if self.start is not None:
            layer.weight.data[1:, : self.start.shape[1]] = torch.from_numpy(self.start)
        return layer.requires_grad_(not self.reading.freeze_embeddings)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.units, 1)}


def _pretrained(model: str | Path, units: list[str], width: int) -> Floats:
    """The model's vector for each unit alone, on its main axes."""
    known = _known(model)
    if new := [name for name in units if name not in known]:
        found = sentence_model(model).encode(new, batch_size=64, show_progress_bar=False)
        known.update(zip(new, unit(found), strict=True))
    vectors = np.array([known[name] for name in units])
    vectors -= vectors.mean(axis=0)
    vectors = vectors @ np.linalg.eigh(vectors.T @ vectors).eigenvectors[:, -width:]
    return np.asarray(vectors / max(vectors.std(), 1e-6))


@cache
def _known(model: str | Path) -> dict[str, Floats]:
    """The vectors found so far, since every fold and network asks for much the same words."""
    return {}
