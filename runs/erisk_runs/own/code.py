"""Finding, importing and calling a team's function or class."""

import copy
import importlib
import inspect
import sys
from annotationlib import Format
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from erisk_runs.core.recovery import FAILURES, in_full
from erisk_runs.own.imports import (
    file_of,
    import_local,
    module_files,
    python_sources,
    require_current,
    sources_elsewhere,
)
from erisk_runs.own.waiting import resolved
from erisk_runs.support.errors import InputError, suggest
from erisk_runs.support.files import digest_of


def is_reference(kind: Any) -> bool:
    """Whether a kind is `FILE.py:NAME`, `MODULE:NAME` or, from Python, the object itself."""
    return ":" in kind if isinstance(kind, str) else _is_code(kind)


def _is_code(target: Any) -> bool:
    return callable(target) or any(
        hasattr(target, method) for method in ("score", "decide", "signal")
    )


@dataclass(frozen=True)
class Code:
    target: Any
    name: str
    place: Path | str  # a file, a dotted name below a folder, or an installed module
    sources: list[Path]
    digest: str  # of the team's sources and declared files; blank for a notebook
    named: bool  # found by a reference, so that its files describe it; else a live object
    module: ModuleType | None
    declared: Sequence[Path] = ()

    @classmethod
    def find(cls, reference: Any, folder: Path, declared: Sequence[Path] = ()) -> Code:
        """`declared` are data files, which the code may read as it is imported."""
        if not isinstance(reference, str):
            return cls._of_object(reference, declared)
        spelt, _, name = reference.rpartition(":")
        place = (folder / spelt).resolve()
        dotted = place.name.removesuffix(".py")
        local = spelt.endswith(".py") or bool(module_files(dotted, place.parent))
        if spelt.endswith(".py") and not place.is_file():
            raise InputError(f"there is no file {place}")
        try:
            if local:
                module = import_local(
                    place if spelt.endswith(".py") else module_files(dotted, place.parent)[-1],
                    place.parent,
                    declared,
                )
            else:
                module = importlib.import_module(spelt)
        except InputError:
            raise
        except SyntaxError as error:
            raise InputError(f"{error.filename}:{error.lineno}: {error.msg}") from None
        except FAILURES as error:
            raise InputError(f"cannot import {spelt}: {in_full(error)}") from None
        root = place.parent if local else _root_of(module)
        require_current(module, sources := _sources(module, root), root)
        if not _is_code(target := getattr(module, name, None)):
            if spelt == "__main__":
                raise InputError(f"'{name}' was defined in a notebook; move it to a .py file")
            names = [n for n, value in vars(module).items() if callable(value) and n[0] != "_"]
            raise InputError(f"{spelt} has no function or class '{name}'; {suggest(name, names)}")
        return cls(
            target,
            name,
            place if local else spelt,
            sources,
            _digest(sources, declared),
            True,
            module,
            declared,
        )

    @classmethod
    def _of_object(cls, target: Any, declared: Sequence[Path]) -> Code:
        named = target if hasattr(target, "__name__") else type(target)
        module = sys.modules.get(named.__module__)
        sources = _sources(module, _root_of(module))
        place = sources[0] if sources and "." not in named.__module__ else named.__module__
        return cls(
            target, named.__name__, place, sources, _digest(sources, declared), False, module
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process finds it by its file, as its module's name may mean another there."""
        if self.named and isinstance(self.place, Path):
            return Code.find, (self.reference(str), Path(), self.declared)
        return Code, tuple(vars(self).values())

    def reference(self, locate: Callable[[Path], str]) -> str:
        return f"{locate(self.place) if isinstance(self.place, Path) else self.place}:{self.name}"

    def check_findable(self) -> None:
        """The reference must lead back to the target, as that of a lambda does not."""
        if not self.named and getattr(self.module, self.name, None) is not self.target:
            raise InputError(f"to store '{self.name}', define it at the top of a .py file")

    def takes(self, setting: str, value: Any) -> bool:
        """Whether a setting that we know too is the code's own: by name, or as a plain number."""
        target = (
            self.target
            if inspect.isclass(self.target)
            else getattr(self.target, "score", self.target)
        )
        with suppress(TypeError, ValueError):
            taken = _signature(target).parameters
            takes_any = any(p.kind is p.VAR_KEYWORD for p in taken.values())
            return setting in taken or (takes_any and isinstance(value, int | float))
        return False

    def learns(self, instance: Any) -> bool:
        """An instance that is handed over in Python counts as fitted."""
        return hasattr(instance, "fit") and (self.named or inspect.isclass(self.target))

    def create(self, options: Mapping[str, Any]) -> Any:
        """The function itself, or a new instance that has learned nothing from us."""
        if not inspect.isclass(self.target):
            return copy.deepcopy(self.target) if self.learns(self.target) else self.target
        try:
            return self.target(**options)
        except Exception as error:
            cause = in_full(error) if error.__traceback__.tb_next else error  # type: ignore[union-attr]
            raise InputError(f"{place_of(self.target)}: cannot create it: {cause}") from None


class Call:
    """Calls a function with the one thing it must take, and by name with whatever it asks for."""

    def __init__(
        self,
        function: Any,
        first: str,
        offered: Collection[str],
        options: Mapping[str, Any],
        given: Collection[str] = (),
    ) -> None:
        """It may take what is `offered`, and must take the `options` and what is `given`."""
        try:
            signature = _signature(function)
        except TypeError, ValueError:
            raise InputError(f"{place_of(function)} is not a Python function") from None
        self.function, self.options = function, options
        self.wants = [name for name in list(signature.parameters)[1:] if name in offered]
        self.wants = list(dict.fromkeys([*self.wants, *given]))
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
        given: Collection[str] = (),
    ) -> Call:
        """For a function, which is given its options on each call, or for an object's method."""
        function = getattr(instance, method, instance)
        if not callable(function):
            raise InputError(f"{place_of(code.target)} has no method '{method}'")
        return cls(function, first, offered, {} if inspect.isclass(code.target) else options, given)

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


def _signature(function: Any) -> inspect.Signature:
    """Annotations may name what is imported only under TYPE_CHECKING."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


def _root_of(module: ModuleType | None) -> Path:
    """The folder that it was imported from."""
    if module is None or not (file := file_of(module)).is_file():
        return Path.cwd()
    return file.parents[module.__name__.count(".") + (file.stem == "__init__")]


def _sources(module: ModuleType | None, root: Path) -> list[Path]:
    """A module's file and the team's files that it imports; none for a notebook."""
    if not (file := file_of(module)).is_file():
        return []
    # Among installed libraries only relative imports are followed, or all of torch would be.
    return python_sources(file, file if root.name.endswith("-packages") else root)


def _digest(sources: Sequence[Path], declared: Sequence[Path]) -> str:
    """Never of our own code, which an upgrade changes."""
    ours = [file_of(sys.modules[p]).parent for p in ("erisk_bot", "erisk_runs") if p in sys.modules]
    theirs = [source for source in sources if not any(map(source.is_relative_to, ours))]
    return digest_of([*theirs, *sources_elsewhere(theirs), *declared]) if theirs else ""
