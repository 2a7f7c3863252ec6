"""Counts of a pretrained model's tokens, for every stage that reads a bag of words."""

import string
from array import array
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from tokenizers import Tokenizer
from tokenizers.normalizers import BertNormalizer
from tokenizers.pre_tokenizers import BertPreTokenizer

from erisk_runs.core.folds import Training
from erisk_runs.core.output import Gives, Output
from erisk_runs.core.stage import Batch, Stage, TextStage
from erisk_runs.support.arrays import Matrix
from erisk_runs.support.hub import DEFAULT_MODEL, ModelName, loading, model_file
from erisk_runs.support.settings import optional

MOST_CHARACTERS = 20_000  # of a writing; some 3,500 words
REMEMBERED_WORDS = 2**19


class _Words(dict[bytes | int, bytes]):
    """Each word's token ids, packed as C ints. It starts afresh when full, to bound its memory.

    BERT's tokenizer cuts at punctuation, and may ignore case. Doing both here first leaves a third
    of the words to remember, and plain ones need nothing more than its vocabulary.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer, self._model = tokenizer, tokenizer.model
        self._bert = _is_bert(tokenizer)
        marks = string.punctuation.encode() if self._bert else b""
        self._all_but_marks = bytes(set(range(256)) - set(marks))
        self._fold = bytes.maketrans(marks, b" " * len(marks))
        if self._bert and tokenizer.normalizer.lowercase:
            self._fold = self._fold.lower()

    def __reduce__(self) -> tuple[Any, ...]:
        return _words_of, (self.tokenizer.to_str(),)

    def ids(self, text: str) -> bytes:
        """Those of the words, and then those of the punctuation marks."""
        raw = text.encode(errors="replace")
        pieces = [*raw.translate(self._fold).split(), *raw.translate(None, self._all_but_marks)]
        return b"".join(map(self.__getitem__, pieces))

    def __missing__(self, piece: bytes | int) -> bytes:
        if len(self) >= REMEMBERED_WORDS:
            self.clear()
        word = piece.decode() if isinstance(piece, bytes) else chr(piece)
        if self._bert and word.isascii() and word.isalnum():
            ids = [token.id for token in self._model.tokenize(word)]
        else:
            # Byte-level tokenizers tell the start of a word by the space before it.
            spaced = "".join(f" {part}" for part in word.split())
            ids = self.tokenizer.encode(spaced, add_special_tokens=False).ids
        self[piece] = packed = array("i", ids).tobytes()
        return packed


def _words_of(saved: str) -> _Words:
    tokenizer = Tokenizer.from_str(saved)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True
    return _Words(tokenizer)


def _is_bert(tokenizer: Tokenizer) -> bool:
    """With no words added to it, which might hold punctuation or capitals."""
    return (
        isinstance(tokenizer.normalizer, BertNormalizer)
        and isinstance(tokenizer.pre_tokenizer, BertPreTokenizer)
        and all(token.special for token in tokenizer.get_added_tokens_decoder().values())
    )


class Tokens(TextStage):
    """Its vectors are a CSR matrix of float32 counts, as writings x vocabulary.

    Words are tokenised one by one and remembered, which is several times faster than tokenising
    whole texts. No special tokens are added, and a "[SEP]" in a writing is text like any other.
    """

    gives = Gives.VECTORS

    model: ModelName = DEFAULT_MODEL
    like: Tokens | None = optional(None)  # a stage whose tokenizer to share, in place of `model`
    _words: _Words
    _vocabulary: list[str]

    def model_post_init(self, _context: Any) -> None:
        if self.like:
            self.model = self.like.model

    @property
    def needs_training(self) -> bool:
        return True

    @property
    def learns(self) -> bool:
        return False

    def stand_in(self) -> Stage:
        """Stages that draw on it use its tokenizer too."""
        return self

    @property
    def vocabulary(self) -> list[str]:
        """The token of each column."""
        return self._vocabulary

    def step(self, batch: Batch) -> Output:
        return Output(vectors=self.count([writing.content for writing in batch.writings]))

    def count(self, texts: Sequence[str]) -> Matrix:
        ids = self._words.ids
        packed = [ids(text[:MOST_CHARACTERS]) if text else b"" for text in texts]
        columns = np.frombuffer(bytearray().join(packed), dtype=np.intc)
        starts = np.cumsum([0, *map(len, packed)]) // columns.itemsize
        shape = len(packed), len(self._vocabulary)
        counts = csr_matrix((np.ones(len(columns), np.float32), columns, starts), shape)
        counts.sum_duplicates()
        return counts

    def fit(self, training: Training) -> None:
        if self.like:
            self._share(self.like)
        else:
            with loading(self.model):
                self._read(model_file(self.model, "tokenizer.json"))

    def save(self, folder: Path) -> None:
        if not self.like:
            (folder / "tokenizer.json").write_bytes(self._words.tokenizer.to_str().encode())

    def load(self, folder: Path) -> None:
        if self.like:
            self._share(self.like)
        else:
            self._read(folder / "tokenizer.json")

    def _share(self, other: Tokens) -> None:
        self._words, self._vocabulary = other._words, other._vocabulary

    def _read(self, path: Path) -> None:
        self._words = _words_of(path.read_text(encoding="utf-8"))
        tokens = {number: token for token, number in self._words.tokenizer.get_vocab().items()}
        self._vocabulary = [tokens.get(number, "") for number in range(max(tokens) + 1)]
