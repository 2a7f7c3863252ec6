"""Finding a pretrained model, named by a Hugging Face id or by a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo

from erisk_runs.cache import files_in
from erisk_runs.digests import digest_of
from erisk_runs.errors import InputError
from erisk_runs.store import key_of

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
    if Path(model).is_dir():
        return digest_of(files_in(Path(model)))
    revision = model_file(model, "config.json").parent.name
    return key_of([model, revision]).hex()
