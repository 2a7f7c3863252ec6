"""Finding a pretrained model, named by a Hugging Face id or by a folder."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo

from erisk_runs.errors import InputError

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def _located(model: str, info: ValidationInfo) -> str:
    folder = (info.context or {}).get("folder", Path()) / model
    return folder.resolve().as_posix() if folder.is_dir() else model


# A folder is relative to the runs file. It need not exist, since saved stages do without it.
ModelName = Annotated[str, Field(min_length=1), AfterValidator(_located)]


@contextmanager
def loading(model: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each library has its own way to refuse a model
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(
            f"cannot load the model '{model}', as a folder or a Hugging Face id: {cause}"
        ) from error


def model_file(model: str, name: str) -> Path:
    """One of a model's files, downloaded if need be."""
    if Path(model).is_dir():
        return Path(model, name)
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(model, name))


def identity(model: str) -> str:
    """A digest that changes with the model: of a folder's contents, or of an id and revision."""
    if not Path(model).is_dir():
        revision = model_file(model, "tokenizer.json").parent.name
        return hashlib.sha256(f"{model}@{revision}".encode()).hexdigest()
    digest = hashlib.sha256()
    for path in sorted(filter(Path.is_file, Path(model).rglob("*"))):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
