"""Finding, importing and calling a team's function or class."""

import ast
import hashlib
import importlib
import inspect
import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from erisk_runs.errors import InputError, suggest
from erisk_runs.own.waiting import resolved
from erisk_runs.recovery import describe


def is_reference(kind: Any) -> bool:
    """Whether a kind is `FILE.py:NAME`, `MODULE:NAME` or, from Python, the object itself."""
    return callable(kind) or ":" in kind


@dataclass(frozen=True)
class Code:
    target: Any
    name: str
    path: Path | None  # None in a notebook
    module: str | None = None  # when named as MODULE:NAME
    live: bool = False  # handed over as an object, which its file may no longer describe

    @classmethod
    def find(cls, reference: Any, folder: Path) -> "Code":
        if callable(reference):
            named = reference if hasattr(reference, "__name__") else type(reference)
            file = getattr(inspect.getmodule(named), "__file__", None)
            return cls(reference, named.__name__, Path(file) if file else None, live=True)
        place, _, name = reference.rpartition(":")
        by_path = place.endswith(".py")
        if by_path and not (folder / place).is_file():
            raise InputError(f"there is no file {(folder / place).resolve()}")
        try:
            module = _import_file((folder / place).resolve()) if by_path else _import(place, folder)
        except SyntaxError as error:
            raise InputError(f"{error.filename}:{error.lineno}: {error.msg}") from None
        except (Exception, SystemExit) as error:
            raise InputError(f"cannot import {place}: {describe(error)}: {error}") from None
        if not callable(getattr(module, name, None)):
            names = [n for n, value in vars(module).items() if callable(value) and n[0] != "_"]
            raise InputError(f"{place} has no function or class '{name}'; {suggest(name, names)}")
        path = Path(module.__file__) if module.__file__ else None
        return cls(getattr(module, name), name, path, None if by_path else place)

    def reference(self, locate: Callable[[Path], str]) -> str:
        return f"{self.module or (locate(self.path) if self.path else '__main__')}:{self.name}"

    def sources(self) -> list[Path]:
        return python_sources(self.path) if self.path else []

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
        signature = inspect.signature(function)
        self.function, self.options = function, options
        self.wants = [name for name in list(signature.parameters)[1:] if name in offered]
        try:
            signature.bind(None, **dict.fromkeys(self.wants), **options)
        except TypeError as error:
            raise InputError(
                f"{place_of(function)} has the wrong signature ({error}). It must take {first} "
                f"first, and may then take {', '.join(offered)} and its settings in the runs file"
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
    ) -> "Call":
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
    except (OSError, TypeError):
        return name


def python_sources(path: Path) -> list[Path]:
    """A file, and the files in or below its folder that it imports, directly or not."""
    found = [path]
    for source in found:
        for node in ast.walk(ast.parse(source.read_bytes())):
            if isinstance(node, ast.Import):
                root, names = path.parent, [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                root = source.parents[node.level - 1] if node.level else path.parent
                names = [f"{node.module or ''}.{alias.name}" for alias in node.names]
            else:
                continue
            for parts in (name.strip(".").split(".") for name in names):
                for stem in (root.joinpath(*parts[: n + 1]) for n in range(len(parts))):
                    files = stem.with_suffix(".py"), stem / "__init__.py"
                    found += [file for file in files if file.is_file() and file not in found]
    return found


def _import(name: str, folder: Path) -> ModuleType:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    return importlib.import_module(name)


_imported: dict[tuple[Path, bytes], ModuleType] = {}


def _import_file(path: Path) -> ModuleType:
    """Import a file once for each version of it. Its neighbours can be imported from it."""
    source = path.read_bytes()
    key = path, hashlib.sha256(source).digest()
    name = f"erisk_own_{path.stem}"  # the same wherever the folder moves, as pickles name it
    if key not in _imported:
        if str(path.parent) not in sys.path:
            sys.path.insert(0, str(path.parent))
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        exec(compile(source, path, "exec"), vars(module))  # a .pyc can miss a quick edit
        _imported[key] = module
    sys.modules[name] = _imported[key]
    return _imported[key]
