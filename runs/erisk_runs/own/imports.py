"""Importing a team's file under a name that plain Python would give it, as child processes need."""

import ast
import importlib
import inspect
import re
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType

from erisk_runs.support.errors import InputError
from erisk_runs.support.files import digest_of

# By the identity of a module's spec, which a reload renews: its files' digests at its import.
_rested_on: dict[int, tuple[ModuleSpec, dict[Path, str]]] = {}
_folders: set[Path] = set()  # that teams' code was imported from


def import_local(file: Path, root: Path) -> ModuleType:
    """Import a file by its name below `root`, from where it can import its neighbours too.

    If another module has that name, as with two folders' model.py, its folder's name goes first.
    """
    for source in python_sources(file, root)[1:]:  # another folder's neighbours make way
        name = _dotted(source, root) if source.is_relative_to(root) else ""
        if (
            name in sys.modules
            and source != (loaded := file_of(sys.modules[name]))
            and _is_teams(name, loaded)
        ):
            del sys.modules[name]
    _folders.add(root)
    sys.path[:] = [str(root), *(entry for entry in sys.path if entry != str(root))]
    importlib.invalidate_caches()
    for base in (root, *root.parents):
        dotted = _dotted(file, base)
        path = sys.path if str(base) in sys.path else [*sys.path, str(base)]
        if _leads_to(dotted, file, base, path):
            sys.path[:] = path
            # A .pyc would miss an edit that is made within the same second.
            usual, sys.dont_write_bytecode = sys.dont_write_bytecode, True
            try:
                return importlib.import_module(dotted)
            finally:
                sys.dont_write_bytecode = usual
    # Such as model.v2.py, which no other process can import either.
    name = re.sub(r"\W", "_", str(file))
    if name not in sys.modules and (spec := spec_from_file_location(name, file)) and spec.loader:
        sys.modules[name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def require_current(
    main: ModuleType, sources: Sequence[Path], root: Path, declared: Sequence[Path]
) -> None:
    """Refuse code that this process imported before it, or the data that it declares, changed."""
    neighbours = (_dotted(source, root) for source in sources if source.is_relative_to(root))
    for module in filter(None, [main, *map(sys.modules.get, neighbours)]):
        if (source := file_of(module)) not in sources or not module.__spec__:
            continue
        _, before = _rested_on.setdefault(id(module.__spec__), (module.__spec__, {}))
        if not before and not _has_the_functions_of(module, source):
            before[source] = ""
        for file in (source, *declared):
            if before.setdefault(file, now := digest_of([file])) != now:
                raise InputError(
                    f"{file} has changed since this process imported {source.name}; "
                    "restart Python or the notebook's kernel"
                )


def file_of(module: ModuleType | None) -> Path:
    """A folder, for a module without a file."""
    return Path(getattr(module, "__file__", None) or "").resolve()


def module_files(name: str, root: Path) -> list[Path]:
    """The files below `root` that importing a dotted name runs."""
    parts = name.strip(".").split(".")
    stems = (root.joinpath(*parts[: count + 1]) for count in range(len(parts)))
    files = (file for stem in stems for file in (Path(f"{stem}.py"), stem / "__init__.py"))
    return [file for file in files if file.is_file()]


def python_sources(path: Path, root: Path) -> list[Path]:
    """A file, and the files below `root` that it imports, directly or not."""
    found = [path]
    for source in (file for file in found if file.suffix in {".py", ""}):
        for level, name in _imports(source.read_bytes()):
            files = module_files(name, source.parents[level - 1] if level else root)
            found += [file for file in files if file not in found]
    return found


@cache
def _imports(source: bytes) -> list[tuple[int, str]]:
    def of(node: ast.AST) -> Iterator[tuple[int, str]]:
        if isinstance(node, ast.Import):
            yield from ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((node.level, f"{node.module or ''}.{alias.name}") for alias in node.names)

    try:
        return [found for node in ast.walk(ast.parse(source)) for found in of(node)]
    except SyntaxError, ValueError:  # for whoever runs the file to report
        return []


def _dotted(file: Path, root: Path) -> str:
    return ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")


def _leads_to(dotted: str, file: Path, base: Path, path: list[str]) -> bool:
    """Whether importing the name with this `path` gives the file, here and in a child process."""
    if dotted in sys.modules:
        return file_of(sys.modules[dotted]) == file
    top, *rest = dotted.split(".")
    if file not in module_files(dotted, base) or top in sys.builtin_module_names:
        return False
    spec = (
        getattr(sys.modules[top], "__spec__", None)
        if top in sys.modules
        else PathFinder.find_spec(top, path)
    )
    return not rest or bool(spec and str(base / top) in (spec.submodule_search_locations or ()))


def _is_teams(name: str, file: Path) -> bool:
    return any(root in file.parents and _dotted(file, root) == name for root in _folders)


def _has_the_functions_of(module: ModuleType, source: Path) -> bool:
    """For a module that may have been imported before we first saw its file."""
    if type(module.__loader__) is not SourceFileLoader:  # pytest's, say, rewrites the code
        return True
    compiled = [compile(source.read_bytes(), source, "exec", dont_inherit=True)]
    for code in compiled:
        compiled += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
    owners = [module, *filter(inspect.isclass, vars(module).values())]
    held = [f.__code__ for owner in owners for f in vars(owner).values() if inspect.isfunction(f)]
    return all(code in compiled for code in held if code.co_filename == str(source))
