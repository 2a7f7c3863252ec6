"""Importing a team's file under a name that plain Python would give it, as child processes need."""

import ast
import importlib
import inspect
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from tempfile import TemporaryDirectory
from types import CodeType, ModuleType

from erisk_runs.support.errors import InputError
from erisk_runs.support.files import digest_of

_ALIAS = "__file__ = {!r}\nexec(__loader__.source_to_code(__loader__.get_data(__file__), __file__))"
# By the identity of a module's spec, which a reload renews: its file's digest at its import.
_imported_as: dict[int, tuple[ModuleSpec, str]] = {}
_data_read: dict[tuple[Path, Path], str] = {}  # digests, by the code's file and the data's
_folders: dict[Path, None] = {}  # that teams' code was imported from, in that order


def import_local(file: Path, root: Path, declared: Sequence[Path]) -> ModuleType:
    """Import a file by its name below `root`, from where it can import its neighbours too.

    If another module has that name, as with two folders' model.py, its folder's name goes first.
    """
    sources = python_sources(file, root)
    for source in (s for s in sources[1:] if s.is_relative_to(root)):
        loaded = file_of(sys.modules.get(name := _dotted(source, root)))
        if name in sys.modules and loaded != source and _is_teams(name, loaded):
            del sys.modules[name]  # another folder's neighbour makes way
    digests = {(file, data): digest_of([data]) for data in declared}
    if any(_data_read.get(key, digest) != digest for key, digest in digests.items()):
        for name in [n for n, module in sys.modules.items() if file_of(module) in sources]:
            del sys.modules[name]  # it may have read the earlier data as it was imported
    _data_read.update(digests)
    _folders[root] = None
    earlier = [str(folder) for folder in _folders if folder == root or str(folder) in sys.path]
    sys.path[:] = [str(root), *earlier, *(entry for entry in sys.path if entry not in earlier)]
    importlib.invalidate_caches()
    # A .pyc would miss an edit that is made within the same second.
    usual, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        return _imported(file, root)
    finally:
        sys.dont_write_bytecode = usual
        with suppress(ValueError):  # in child processes, a name keeps its first meaning
            sys.path.remove(str(root))


def _imported(file: Path, root: Path) -> ModuleType:
    for base in (root, *root.parents):
        path = sys.path if str(base) in sys.path else [*sys.path, str(base)]
        if _leads_to(dotted := _dotted(file, base), file, base, path):
            sys.path[:] = path
            return importlib.import_module(dotted)
    # Such as model.v2.py, which has no name that Python could import.
    name = re.sub(r"\W", "_", str(file))
    if name not in sys.modules and (spec := spec_from_file_location(name, file)) and spec.loader:
        Path(_aliases().name, f"{name}.py").write_bytes(_ALIAS.format(str(file)).encode())
        sys.path.append(_aliases().name)
        spec.loader.exec_module(sys.modules.setdefault(name, module_from_spec(spec)))
    return sys.modules[name]


@cache
def _aliases() -> TemporaryDirectory[str]:
    """A folder of modules by which child processes can import such files."""
    return TemporaryDirectory(prefix="erisk-bot-")


def require_current(main: ModuleType, sources: Sequence[Path], root: Path) -> None:
    """Refuse code that this process imported before it was edited."""
    neighbours = (_dotted(source, root) for source in sources if source.is_relative_to(root))
    for module in filter(None, [main, *map(sys.modules.get, neighbours)]):
        if (source := file_of(module)) not in sources or not (spec := module.__spec__):
            continue
        digest = digest_of([source])
        if id(spec) not in _imported_as:
            _imported_as[id(spec)] = spec, digest if _has_the_functions_of(module, source) else ""
        if _imported_as[id(spec)][1] != digest:
            raise InputError(
                f"{source} has changed since this process imported it; "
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


def sources_elsewhere(sources: Sequence[Path]) -> list[Path]:
    """The team's other files that these import, as from PYTHONPATH or an editable install."""
    found = list(sources)
    for source in found:
        for name in (name for level, name in _imports(source.read_bytes()) if not level):
            if root := _teams_root(name.partition(".")[0]):
                for file in (file for file in module_files(name, root) if file not in found):
                    found += [new for new in python_sources(file, root) if new not in found]
    return found[len(sources) :]


def _teams_root(top: str) -> Path | None:
    """The folder that a module is imported from, unless it is Python's, a library's or ours."""
    if top in sys.stdlib_module_names or top in {"erisk_bot", "erisk_runs"}:
        return None
    with suppress(ImportError, ValueError):
        if spec := find_spec(top):
            for place in [*(spec.submodule_search_locations or ()), *filter(None, [spec.origin])]:
                root = Path(place).resolve().parent
                return None if any(part.endswith("-packages") for part in root.parts) else root
    return None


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
    # A package hides a file of its name.
    if module_files(dotted, base)[-1:] != [file] or top in sys.builtin_module_names:
        return False
    spec = (
        getattr(sys.modules[top], "__spec__", None)
        if top in sys.modules
        else PathFinder.find_spec(top, path)
    )
    if not spec or not rest:
        return bool(spec and spec.origin and Path(spec.origin).resolve() == file)
    return str(base / top) in (spec.submodule_search_locations or ())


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
