"""Finding, importing and calling a team's function or class."""

import importlib
import inspect
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from erisk_runs.digests import digest_of
from erisk_runs.errors import InputError, suggest
from erisk_runs.own.imports import import_file, import_local, module_files, python_sources
from erisk_runs.own.waiting import resolved
from erisk_runs.recovery import describe


def is_reference(kind: Any) -> bool:
    """Whether a kind is `FILE.py:NAME`, `MODULE:NAME` or, from Python, the object itself."""
    return callable(kind) or ":" in kind


@dataclass(frozen=True)
class Code:
    target: Any
    name: str
    place: Path | str  # a file, a dotted name below a folder, or an installed module
    sources: list[Path]
    digest: str | None  # of the sources as imported; None where they may not describe the code
    module: ModuleType | None = None

    @classmethod
    def find(cls, reference: Any, folder: Path, declared: Sequence[Path] = ()) -> Code:
        """`declared` are data files, which the code may read as it is imported."""
        if callable(reference):
            return cls._of_object(reference)
        spelt, _, name = reference.rpartition(":")
        place = (folder / spelt).resolve()
        local = spelt.endswith(".py") or bool(module_files(place.name, place.parent))
        if spelt.endswith(".py") and not place.is_file():
            raise InputError(f"there is no file {place}")
        try:
            if spelt.endswith(".py"):
                module = import_file(place, declared)
            elif local:
                module = import_local(place.name, place.parent, declared)
            else:
                module = importlib.import_module(spelt)
        except SyntaxError as error:
            raise InputError(f"{error.filename}:{error.lineno}: {error.msg}") from None
        except (Exception, SystemExit) as error:
            raise InputError(f"cannot import {spelt}: {describe(error)}: {error}") from None
        if not callable(target := getattr(module, name, None)):
            if spelt == "__main__":
                raise InputError(f"'{name}' was defined in a notebook; move it to a .py file")
            names = [n for n, value in vars(module).items() if callable(value) and n[0] != "_"]
            raise InputError(f"{spelt} has no function or class '{name}'; {suggest(name, names)}")
        sources = _sources(module, place.parent if local else None)
        digest = digest_of([*sources, *declared])
        # An installed module is imported only once, so a later edit is not in the running code.
        current = local or _first_digests.setdefault((spelt, *declared), digest) == digest
        known = digest if current and sources else None
        return cls(target, name, place if local else spelt, sources, known, module)

    @classmethod
    def _of_object(cls, target: Any) -> Code:
        named = target if hasattr(target, "__name__") else type(target)
        module = sys.modules.get(named.__module__)
        sources = _sources(module, None)
        place = sources[0] if sources and "." not in named.__module__ else named.__module__
        return cls(target, named.__name__, place, sources, None)

    def reference(self, locate: Callable[[Path], str]) -> str:
        return f"{locate(self.place) if isinstance(self.place, Path) else self.place}:{self.name}"

    def check_findable(self) -> None:
        """The reference must lead back to the target, as that of a lambda does not."""
        module = sys.modules.get(getattr(self.target, "__module__", ""))
        if self.digest is None and getattr(module, self.name, None) is not self.target:
            raise InputError(f"to store '{self.name}', define it at the top of a .py file")

    @contextmanager
    def in_place(self) -> Iterator[None]:
        """For pickle, which goes by the module's name: another folder's file may have taken it."""
        name = getattr(self.module, "__name__", "")
        other = sys.modules.get(name)
        if self.module and other:
            sys.modules[name] = self.module
        try:
            yield
        finally:
            if other:
                sys.modules[name] = other

    def create(self, options: Mapping[str, Any]) -> Any:
        """The function itself, or a new instance of the class."""
        if not inspect.isclass(self.target):
            return self.target
        try:
            return self.target(**options)
        except Exception as error:
            cause = f"{describe(error)}: {error}" if error.__traceback__.tb_next else error  # type: ignore[union-attr]
            raise InputError(f"{place_of(self.target)}: cannot create it: {cause}") from None


class Call:
    """Calls a function with the one thing it must take, and by name with whatever it asks for."""

    def __init__(
        self, function: Any, first: str, offered: Collection[str], options: Mapping[str, Any]
    ) -> None:
        try:
            signature = inspect.signature(function)
        except TypeError, ValueError:
            raise InputError(f"{place_of(function)} is not a Python function") from None
        self.function, self.options = function, options
        self.wants = [name for name in list(signature.parameters)[1:] if name in offered]
        try:
            signature.bind(None, **dict.fromkeys(self.wants), **options)
        except TypeError as error:
            rest = (
                f"first, and may then take {', '.join(offered)} and its settings in the runs file"
            )
            raise InputError(
                f"{place_of(function)} has the wrong signature ({error}). "
                f"It must take {first} {rest if offered else 'alone'}"
            ) from None

    @classmethod
    def of(
        cls,
        code: Code,
        instance: Any,
        method: str,
        first: str,
        offered: Collection[str],
        options: Mapping[str, Any],
    ) -> Call:
        """For a function, which is given its options on each call, or for an object's method."""
        function = getattr(instance, method, instance)
        if not callable(function):
            raise InputError(f"{place_of(code.target)} has no method '{method}'")
        return cls(function, first, offered, {} if inspect.isclass(code.target) else options)

    def __call__(self, first: Any, **offered: Any) -> Any:
        wanted = {name: offered[name] for name in self.wants}
        return resolved(self.function(first, **wanted, **self.options))


def place_of(target: Any) -> str:
    """`FILE:LINE: NAME` of a function or class."""
    name = getattr(target, "__qualname__", type(target).__name__)
    try:
        return f"{inspect.getsourcefile(target)}:{inspect.getsourcelines(target)[1]}: {name}"
    except OSError, TypeError:
        return name


_first_digests: dict[tuple[str | Path, ...], str] = {}


def _sources(module: ModuleType | None, root: Path | None) -> list[Path]:
    """A module's file and the team's files that it imports; none for a notebook."""
    file = Path(getattr(module, "__file__", None) or "").resolve()
    if module is None or not file.is_file():
        return []
    root = root or file.parents[module.__name__.count(".") + (file.stem == "__init__")]
    # Among installed libraries only relative imports are followed, or all of torch would be.
    return python_sources(file, file if root.name.endswith("-packages") else root)
