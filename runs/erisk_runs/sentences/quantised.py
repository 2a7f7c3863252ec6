"""A sentence-transformer with 8-bit weights in ONNX Runtime, which is the quick way on a CPU."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from erisk_runs.parallel import in_parallel
from erisk_runs.stage import Floats, Ints


class Quantised:
    """Each core takes one text at a time.

    That is about as quick as batches, whose texts would share their rounding and move each other.
    """

    def __init__(self, graph: bytes, tokenizer: bytes) -> None:
        self._files = {"model.onnx": graph, "tokenizer.json": tokenizer}
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._tokenizer = Tokenizer.from_buffer(tokenizer)

    @classmethod
    def load(cls, folder: Path) -> Quantised:
        return cls((folder / "model.onnx").read_bytes(), (folder / "tokenizer.json").read_bytes())

    def save(self, folder: Path) -> None:
        for name, content in self._files.items():
            (folder / name).write_bytes(content)

    def encode(self, texts: Sequence[str]) -> Floats:
        tokens = self._tokenizer.encode_batch_fast(list(texts))
        return np.concatenate(in_parallel(self._run, [np.array([text.ids]) for text in tokens]))

    def _run(self, ids: Ints) -> Floats:
        return np.asarray(self._session.run(None, {"ids": ids})[0])
