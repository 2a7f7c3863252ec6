"""Two ways to run a sentence-transformer: as it is in torch, or in 8 bits in ONNX Runtime."""

import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from erisk_runs.support.arrays import Floats, Ints, unit
from erisk_runs.support.errors import InputError
from erisk_runs.support.hub import sentence_model
from erisk_runs.support.threads import in_parallel

PROMPT = "prompt.txt"
TRIAL = [
    "Rain again.",
    "We walked to the lake after lunch, and it was too cold to swim.",
    "a " * 999,
]
LEAST_COSINE = 0.9  # on the trial; a sound twin has about 0.99


class FullPrecision:
    """The model as it is, on a GPU if there is one. Without a `prompt` it uses its own, if any."""

    def __init__(self, source: str | Path, prompt: str | None) -> None:
        self._model, self.prompt = sentence_model(source), prompt

    def encode(self, texts: Sequence[str]) -> Floats:
        options = {"prompt": self.prompt, "batch_size": 64, "show_progress_bar": False}
        return np.asarray(self._model.encode(list(texts), **options))

    def save(self, folder: Path) -> None:
        self._model.save(str(folder), create_model_card=False)


class Quantised:
    """Each core takes one text at a time.

    That is about as quick as batches, whose texts would share their rounding and move each other.
    """

    def __init__(self, graph: bytes, tokenizer: bytes, prompt: str) -> None:
        import onnxruntime

        self.prompt, self._files = prompt, {"model.onnx": graph, "tokenizer.json": tokenizer}
        self._files |= {PROMPT: prompt.encode()} if prompt else {}
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._tokenizer = Tokenizer.from_buffer(tokenizer)

    @classmethod
    def load(cls, folder: Path) -> Quantised:
        prompt = (folder / PROMPT).read_bytes().decode() if (folder / PROMPT).exists() else ""
        graph, tokenizer = (
            (folder / name).read_bytes() for name in ("model.onnx", "tokenizer.json")
        )
        return cls(graph, tokenizer, prompt)

    def save(self, folder: Path) -> None:
        for name, content in self._files.items():
            (folder / name).write_bytes(content)

    def encode(self, texts: Sequence[str]) -> Floats:
        tokens = self._tokenizer.encode_batch_fast([self.prompt + text for text in texts])
        return np.concatenate(in_parallel(self._run, [np.array([text.ids]) for text in tokens]))

    def _run(self, ids: Ints) -> Floats:
        return np.asarray(self._session.run(None, {"ids": ids})[0])


def quantise(source: str | Path, prompt: str | None = None) -> Quantised:
    """A trace can go wrong without a word, so the twin is tried on texts of other lengths."""
    model = sentence_model(source, device="cpu", model_kwargs={"attn_implementation": "eager"})
    if prompt is None:
        prompt = model.prompts.get(model.default_prompt_name) or ""
    advice = f"the model '{source}' does not run in 8 bits, so set int8 = false"
    try:
        twin = Quantised(_graph(model.float(), prompt), _tokenizer(model), prompt)
        vectors = unit(twin.encode(TRIAL))
    except Exception as error:  # each architecture has its own way to refuse
        raise InputError(f"{advice}: {str(error).strip()[:200]}") from error
    true = unit(model.encode(TRIAL, prompt=prompt, show_progress_bar=False))
    cosine = (vectors * true).sum(axis=1).mean()
    if not cosine >= LEAST_COSINE:
        raise InputError(f"{advice}: its vectors move to a cosine of {cosine:.2f}")
    return twin


def _tokenizer(model: Any) -> bytes:
    tokenizer = Tokenizer.from_str(model.tokenizer.backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.enable_truncation(model.max_seq_length)
    return str(tokenizer.to_str()).encode()


def _graph(model: Any, prompt: str) -> bytes:
    import torch
    from onnxruntime.quantization import quantize_dynamic

    # Some models leave the prompt's tokens out of their pooling.
    skipped = model.preprocess(["a"], prompt=prompt or None).get("prompt_length", 0)

    class Sentences(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, ids: torch.Tensor) -> Any:
            features = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
            return self.model(features | {"prompt_length": skipped})["sentence_embedding"]

    example = (torch.full((1, skipped + 7), 5),)
    options: dict[str, Any] = {"input_names": ["ids"], "dynamic_axes": {"ids": {1: "tokens"}}}
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        full, small = Path(folder, "full.onnx"), Path(folder, "small.onnx")
        # TorchScript's exporter: the newer one gives the same vectors from a slower graph.
        torch.onnx.export(Sentences().eval(), example, full, dynamo=False, **options)
        logging.disable()  # it advises steps that gain nothing here
        try:
            # The reduced range keeps sums from overflowing on processors without VNNI.
            quantize_dynamic(full, small, ["MatMul"], per_channel=True, reduce_range=True)
        finally:
            logging.disable(logging.NOTSET)
        return small.read_bytes()
