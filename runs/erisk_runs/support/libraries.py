"""The libraries that a light install lacks, and those that this process has used."""

import platform
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import distributions, version
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import Any, NamedTuple

from erisk_runs.support.errors import InputError

# The modules that each extra in pyproject.toml brings. `uned` includes `neural`.
EXTRAS = {
    "neural": ("torch", "transformers", "sentence_transformers", "onnx", "onnxruntime"),
    "uned": ("annoy", "usearch"),
    "ss3": ("pyss3",),
    "parquet": ("pyarrow",),
}


class Kind(NamedTuple):
    """A row of a table of kinds. The class is imported only when its kind is named."""

    place: str  # MODULE:CLASS
    needs: tuple[str, ...] = ()  # modules of the extras

    def load(self) -> Any:
        with naming_extras():
            return resolve_name(self.place)


TORCH = ("torch",)
TRANSFORMERS = (*TORCH, "transformers")
NEURAL = EXTRAS["neural"]
PARQUET = EXTRAS["parquet"]
UNED = (*NEURAL, *EXTRAS["uned"])


class MissingExtra(InputError):
    def __init__(self, modules: Iterable[str]) -> None:
        missing = dict.fromkeys(modules)
        extras = [extra for extra, brought in EXTRAS.items() if missing.keys() & brought]
        named = ",".join(e for e in extras if e != "neural" or "uned" not in extras)
        super().__init__(
            f"this needs {', '.join(missing)}, which a plain install leaves out: "
            f'pip install "erisk-bot[{named}]"'
        )


def require(modules: Iterable[str]) -> None:
    """Refuse, with all the extras to install, without importing any of the modules."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise MissingExtra(missing)


@contextmanager
def naming_extras() -> Iterator[None]:
    """For stored models, which may need less than their training did: see what they import."""
    try:
        yield
    except ModuleNotFoundError as error:
        module = (error.name or "").partition(".")[0]
        if any(module in brought for brought in EXTRAS.values()):
            raise MissingExtra([module]) from None
        raise


def library_versions() -> dict[str, str]:
    """Of Python and of every distribution that has been imported from, the team's included."""
    imported = set(sys.modules)
    used = {"erisk-bot": version("erisk-bot")}
    for distribution in distributions():
        # `packages_distributions` takes a second where torch is installed.
        listed = distribution.read_text("top_level.txt") or distribution.read_text("RECORD") or ""
        tops = {line.partition("/")[0] for line in listed.splitlines()}
        if any(top.partition(".")[0].partition(",")[0] in imported for top in tops):
            about = distribution.metadata
            used.setdefault(about.get("Name", "").lower(), about.get("Version", ""))
    return {"python": platform.python_version(), **dict(sorted(used.items()))}
