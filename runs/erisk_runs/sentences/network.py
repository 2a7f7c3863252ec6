"""Running a sentence-transformer quickly: texts of like length together, in half precision."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from erisk_runs.encoders._hub import loading
from erisk_runs.stage import Floats, Ints
from erisk_runs.vectors import unit

Network = Any  # a SentenceTransformer
MOST_CHARACTERS = 8_000  # more than any model's window holds
TOKENS_A_PASS = {"cpu": 1024}  # stays in a CPU's cache
TOKENS_A_PASS_ON_GPU = 16_384


def open_network(model: str) -> Network:
    """The model in full precision, on a GPU if there is one."""
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging

    logging.disable_progress_bar()
    with loading(model):
        return SentenceTransformer(model).eval()


def quicken(network: Network) -> Network:
    """Turn the weights to bfloat16, in place, if the hardware has instructions for it."""
    import torch

    if network.device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = network.device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return network.bfloat16() if native else network


def encode(network: Network, texts: Sequence[str]) -> Floats:
    """Unit float32 vectors, and zeros for blank texts."""
    vectors = np.zeros((len(texts), width(network)), dtype=np.float32)
    if filled := [row for row, text in enumerate(texts) if text]:
        texts = [texts[row][:MOST_CHARACTERS] for row in filled]
        for part in _passes(network, texts):
            vectors[np.take(filled, part)] = network.encode(
                [texts[row] for row in part], batch_size=len(part), show_progress_bar=False
            )
    return unit(vectors)


def width(network: Network) -> int:
    # sentence-transformers 6 renamed the method.
    name = "get_embedding_dimension"
    return int(getattr(network, name, network.get_sentence_embedding_dimension)())


def _passes(network: Network, texts: Sequence[str]) -> Iterator[Ints]:
    """Rows grouped by their number of tokens, so that next to nothing is padding."""
    tokens = network.tokenizer(texts, truncation=True, max_length=network.max_seq_length)
    lengths = np.array([len(ids) for ids in tokens["input_ids"]])
    budget = TOKENS_A_PASS.get(network.device.type, TOKENS_A_PASS_ON_GPU)
    waiting = np.argsort(-lengths, kind="stable")
    while len(waiting):
        part, waiting = np.split(waiting, [max(1, budget // max(1, lengths[waiting[0]]))])
        yield part
