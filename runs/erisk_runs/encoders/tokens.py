"""Counts of a pretrained model's tokens, for every stage that reads a bag of words."""

import re
import string
from array import array
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.sparse import csr_matrix
from tokenizers import Tokenizer
from tokenizers.pre_tokenizers import BertPreTokenizer

from erisk_runs.hub import DEFAULT_MODEL, ModelName, loading, model_file
from erisk_runs.stage import Batch, Output, Stage, Step
from erisk_runs.training import Training

MOST_CHARACTERS = 20_000  # of a writing; some 3,500 words
REMEMBERED_WORDS = 2**19


class _Words(dict[str, bytes]):
    """Each word's token ids, packed as C ints. It starts afresh when full, to bound its memory."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self._pieces = _splitter(tokenizer)

    def __missing__(self, word: str) -> bytes:
        if len(self) >= REMEMBERED_WORDS:
            self.clear()
        if len(pieces := self._pieces(word)) > 1:
            packed = b"".join(map(self.__getitem__, pieces))
        else:
            # Byte-level tokenizers tell the start of a word by the space before it.
            ids = self.tokenizer.encode(f" {word}", add_special_tokens=False).ids
            packed = array("i", ids).tobytes()
        self[word] = packed
        return packed


def _splitter(tokenizer: Tokenizer) -> Callable[[str], list[str]]:
    """Most new words are known ones with punctuation, at which BERT's tokenizer cuts anyway."""
    added = "".join(token.content for token in tokenizer.get_added_tokens_decoder().values())
    marks = re.escape("".join(mark for mark in string.punctuation if mark not in added))
    cuts = marks and isinstance(tokenizer.pre_tokenizer, BertPreTokenizer)
    return re.compile(f"[^{marks}]+|." if cuts else ".+").findall


class Tokens(Stage):
    """Its output is a CSR matrix of float32 counts, as writings x vocabulary.

    Words are tokenised one by one and remembered, which is several times faster than tokenising
    whole texts. No special tokens are added.
    """

    model: ModelName = DEFAULT_MODEL
    _words: _Words
    _vocabulary: list[str]

    @property
    def needs_training(self) -> bool:
        return True

    @property
    def vocabulary(self) -> list[str]:
        """The token of each column."""
        return self._vocabulary

    def step(self, batch: Batch) -> Step:
        ids = self._words.__getitem__
        packed = [b"".join(map(ids, w.content[:MOST_CHARACTERS].split())) for w in batch.writings]
        columns = np.frombuffer(bytearray().join(packed), dtype=np.intc)
        starts = np.cumsum([0, *map(len, packed)]) // columns.itemsize
        shape = len(packed), len(self._vocabulary)
        counts = csr_matrix((np.ones(len(columns), np.float32), columns, starts), shape)
        counts.sum_duplicates()
        return Step(counts)

    def fit(self, training: Training) -> Output:
        with loading(self.model):
            self._read(model_file(self.model, "tokenizer.json"))
        return training.play(self)

    def save(self, folder: Path) -> None:
        (folder / "tokenizer.json").write_bytes(self._words.tokenizer.to_str().encode())

    def load(self, folder: Path) -> None:
        self._read(folder / "tokenizer.json")

    def _read(self, path: Path) -> None:
        tokenizer = Tokenizer.from_buffer(path.read_bytes())
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokens = {number: token for token, number in tokenizer.get_vocab().items()}
        self._vocabulary = [tokens.get(number, "") for number in range(max(tokens) + 1)]
        self._words = _Words(tokenizer)
