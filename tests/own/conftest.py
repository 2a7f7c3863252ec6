import string
import sys
from contextlib import closing

import pytest

from tests.own.support import ChatServer
from tests.tiny_models import SPECIAL


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ERISK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def chat():
    with closing(ChatServer()) as server:
        yield server


@pytest.fixture(scope="session")
def classifier(tmp_path_factory):
    """The folder of a tiny random BERT classifier that reads 32 letters at most."""
    import torch
    from transformers import BertConfig, BertForSequenceClassification, BertTokenizerFast

    folder = tmp_path_factory.mktemp("classifier")
    pieces = [*SPECIAL, *string.ascii_lowercase, *(f"##{c}" for c in string.ascii_lowercase)]
    config = BertConfig(
        vocab_size=len(pieces),
        hidden_size=8,
        intermediate_size=8,
        num_hidden_layers=1,
        num_attention_heads=1,
        max_position_embeddings=32,
        initializer_range=0.5,
        id2label={0: "POSITIVE", 1: "NEGATIVE", 2: "NEUTRAL"},
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        BertForSequenceClassification(config).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(pieces), encoding="utf-8")
    BertTokenizerFast.from_pretrained(folder).save_pretrained(folder)
    return folder
