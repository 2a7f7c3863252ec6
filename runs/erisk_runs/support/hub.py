"""Finding a pretrained model, named by a Hugging Face id or by a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from textwrap import shorten
from typing import Annotated, Any

from pydantic import AfterValidator, PlainSerializer, ValidationInfo

from erisk_runs.support.errors import InputError
from erisk_runs.support.files import digest_of, files_in
from erisk_runs.support.libraries import naming_extras
from erisk_runs.support.settings import beside_runs_file
from erisk_runs.support.store import key_of

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
LONGEST_CAUSE = 800  # characters; the advice, such as to log in, often comes last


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
        with naming_extras():
            yield
    except InputError:
        raise
    except Exception as error:  # each library has its own way to refuse a model
        cause = shorten(str(error), LONGEST_CAUSE) or type(error).__name__
        raise InputError(
            f"cannot load the model '{model}', as a folder or a Hugging Face id: {cause}"
        ) from error


def model_file(model: str | Path, name: str, revision: str | None = None) -> Path:
    """One of a model's files, downloaded if need be."""
    if isinstance(model, Path):
        return model / name
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(model, name, revision=revision))


def identity(model: str | Path) -> str:
    """A digest that changes with the model: of a folder's contents, or of an id and revision."""
    if isinstance(model, Path):
        return digest_of(files_in(model))
    revision = model_file(model, "config.json").parent.name
    return key_of([model, revision]).hex()


def sentence_model(source: str | Path, **options: Any) -> Any:
    """A sentence-transformer, on a GPU if there is one."""
    with loading(source):
        from sentence_transformers import SentenceTransformer
        from transformers.utils import logging

        logging.disable_progress_bar()
        return SentenceTransformer(str(source), **options).eval()


class Checkpoint:
    """A transformers model's settings and tokenizer. None of its own code is ever run."""

    def __init__(self, source: str | Path, keep: str, revision: str | None = None) -> None:
        """`keep` is the "start" or the "end" of a text that is too long."""
        self._source = source
        self._options = {"revision": revision or "main", "trust_remote_code": False}
        with loading(source):
            from transformers import AutoConfig, AutoTokenizer
            from transformers.utils import logging

            logging.disable_progress_bar()
            logging.set_verbosity_error()  # it reports every head that is dropped or added
            side = "right" if keep == "start" else "left"
            self.config = AutoConfig.from_pretrained(source, **self._options)
            self.tokenizer = AutoTokenizer.from_pretrained(
                source, truncation_side=side, **self._options
            )

    @property
    def most_tokens(self) -> int:
        most: int = self.tokenizer.model_max_length
        return min(most, getattr(self.config, "max_position_embeddings", None) or most)

    def load(self, architecture: Any, **options: Any) -> Any:
        with loading(self._source):
            return architecture.from_pretrained(
                self._source, config=self.config, dtype="float32", **self._options, **options
            )
