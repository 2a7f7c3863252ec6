"""Turning a sentence-transformer into its 8-bit twin."""

import logging
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tokenizers import Tokenizer

from erisk_runs.errors import InputError
from erisk_runs.sentences.network import open_model
from erisk_runs.sentences.quantised import Quantised
from erisk_runs.vectors import unit

TRIAL = [
    "Rain again.",
    "We walked to the lake after lunch, and it was too cold to swim.",
    "a " * 999,
]
LEAST_COSINE = 0.9  # on the trial; a sound twin has about 0.99


def quantise(source: str | Path) -> Quantised:
    """A trace can go wrong without a word, so the twin is tried on texts of other lengths."""
    model = open_model(source, device="cpu", model_kwargs={"attn_implementation": "eager"})
    advice = f"the model '{source}' does not run in 8 bits, so set int8 = false"
    try:
        twin = Quantised(_graph(model.float()), _tokenizer(model))
        vectors = unit(twin.encode(TRIAL))
    except Exception as error:  # each architecture has its own way to refuse
        raise InputError(f"{advice}: {str(error).strip()[:200]}") from error
    cosine = (vectors * unit(model.encode(TRIAL, show_progress_bar=False))).sum(axis=1).mean()
    if not cosine >= LEAST_COSINE:
        raise InputError(f"{advice}: its vectors move to a cosine of {cosine:.2f}")
    return twin


def _tokenizer(model: Any) -> bytes:
    tokenizer = Tokenizer.from_str(model.tokenizer.backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.enable_truncation(model.max_seq_length)
    return str(tokenizer.to_str()).encode()


def _graph(model: Any) -> bytes:
    import torch
    from onnxruntime.quantization import quantize_dynamic

    class Sentences(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, ids: torch.Tensor) -> Any:
            features = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
            return self.model(features)["sentence_embedding"]

    example = (torch.full((1, 7), 5),)
    options: dict[str, Any] = {"input_names": ["ids"], "dynamic_axes": {"ids": {1: "tokens"}}}
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        full, small = Path(folder, "full.onnx"), Path(folder, "small.onnx")
        torch.onnx.export(Sentences().eval(), example, full, dynamo=False, **options)
        logging.disable()  # it advises steps that gain nothing here
        try:
            # The reduced range keeps sums from overflowing on processors without VNNI.
            quantize_dynamic(full, small, ["MatMul"], per_channel=True, reduce_range=True)
        finally:
            logging.disable(logging.NOTSET)
        return small.read_bytes()
