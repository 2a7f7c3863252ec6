"""Real models that are tiny, untrained and built on the spot, so that tests download nothing."""

import string
from pathlib import Path

SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]


def tiny_sentence_transformer(folder, words=(), width=32, seed=0):
    """Write a one-layer BERT with mean pooling into `folder`, and return the folder.

    Each of `words` is one token, and other words are spelt letter by letter. Weights are random,
    so writings are alike as far as they share tokens.
    """
    import torch
    from sentence_transformers import SentenceTransformer
    from transformers import BertConfig, BertModel, BertTokenizerFast

    letters = string.ascii_lowercase + string.digits
    pieces = [*SPECIAL, *letters, *string.punctuation, *(f"##{letter}" for letter in letters)]
    vocabulary = dict.fromkeys([*pieces, *sorted(word.lower() for word in words)])
    config = BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=width,
        intermediate_size=2 * width,
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=128,
    )
    folder = Path(folder)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        BertModel(config).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(vocabulary), encoding="utf-8")
    BertTokenizerFast.from_pretrained(folder, model_max_length=128).save_pretrained(folder)
    SentenceTransformer(str(folder), device="cpu").save(str(folder), create_model_card=False)
    return folder
