from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

from erisk_runs import Writing
from erisk_runs.core.stage import Batch
from erisk_runs.methods.tokens import Tokens

PARTS = [*"abAÉ=\u0338.,'/-^\\[]<>中🙂 \n\xa0\x1c\0", "don't", "[SEP]", "<A-b>", "a" * 101]


@pytest.fixture(scope="module", params=["uncased", "cased", "added word", "bytes"])
def tokenizer_and_stage(request, tmp_path_factory):
    if request.param == "bytes":
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel()
        trainer = trainers.BpeTrainer()
    else:
        tokenizer = Tokenizer(models.WordPiece())
        tokenizer.normalizer = normalizers.BertNormalizer(lowercase=request.param != "cased")
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        trainer = trainers.WordPieceTrainer(special_tokens=["[UNK]", "[SEP]"])
    tokenizer.train_from_iterator(["".join(PARTS), *PARTS], trainer)
    if request.param == "added word":
        tokenizer.add_tokens(["<A-b>"])
    folder, stage = tmp_path_factory.mktemp("tokens"), Tokens()
    tokenizer.save(str(folder / "tokenizer.json"))
    stage.load(folder)
    tokenizer.encode_special_tokens = True  # a writing's "[SEP]" is text
    return tokenizer, stage


@settings(derandomize=True, max_examples=200, deadline=None)
@given(parts=st.lists(st.sampled_from(PARTS)))
def test_remembered_words_count_as_the_tokenizer_does(tokenizer_and_stage, parts):
    tokenizer, stage = tokenizer_and_stage
    text = "".join(parts)
    counts = stage.step(Batch([Writing("a", 0, text=text)])).vectors
    true = Counter(tokenizer.encode("".join(f" {word}" for word in text.split())).ids)
    assert dict(zip(counts.indices, counts.data, strict=True)) == true
