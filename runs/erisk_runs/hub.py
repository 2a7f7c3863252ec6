"""Finding a pretrained model, named by a Hugging Face id or by a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, PlainSerializer, ValidationInfo

from erisk_runs.digests import digest_of, files_in
from erisk_runs.errors import InputError
from erisk_runs.store import key_of
from erisk_runs.validation import beside_runs_file

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def _located(model: str | Path, info: ValidationInfo) -> str | Path:
    """A folder need not exist if it is spelt as no id is, since saved stages do without it."""
    if not (name := str(model)):
        raise ValueError("it is empty")
    folder = beside_runs_file(name, info)
    is_folder = folder.is_dir() or name.startswith(".") or Path(name).is_absolute()
    return folder.resolve() if is_folder else name


# An id is a str. A folder is a Path, so that it is stored relative to the runs file.
ModelName = Annotated[str | Path, AfterValidator(_located), PlainSerializer(str, when_used="json")]


@contextmanager
def loading(model: str | Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each library has its own way to refuse a model
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(
            f"cannot load the model '{model}', as a folder or a Hugging Face id: {cause}"
        ) from error


def model_file(model: str | Path, name: str) -> Path:
    """One of a model's files, downloaded if need be."""
    if isinstance(model, Path):
        return model / name
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(model, name))


def identity(model: str | Path) -> str:
    """A digest that changes with the model: of a folder's contents, or of an id and revision."""
    if isinstance(model, Path):
        return digest_of(files_in(model))
    revision = model_file(model, "config.json").parent.name
    return key_of([model, revision]).hex()
