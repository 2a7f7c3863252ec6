"""A sentence-transformer as torch runs it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from erisk_runs.hub import loading
from erisk_runs.stage import Floats


class Network:
    """The model in full precision, on a GPU if there is one."""

    def __init__(self, source: str | Path) -> None:
        self._model = open_model(source)

    def encode(self, texts: Sequence[str]) -> Floats:
        return np.asarray(self._model.encode(list(texts), batch_size=64, show_progress_bar=False))

    def save(self, folder: Path) -> None:
        self._model.save(str(folder), create_model_card=False)


def open_model(source: str | Path, **options: Any) -> Any:
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging

    logging.disable_progress_bar()
    with loading(source):
        return SentenceTransformer(str(source), **options).eval()
