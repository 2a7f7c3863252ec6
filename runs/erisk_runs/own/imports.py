"""Importing a team's files as they are on disk now, whatever this process imported before."""

import ast
import importlib
import importlib.util
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType

from erisk_runs.digests import digest_of

_rested_on: dict[str, dict[Path, str]] = {}  # by module, its files' digests when it was imported


def import_file(path: Path, declared: Sequence[Path]) -> ModuleType:
    """Import a file that can import its neighbours, and may read the `declared` files."""
    name = f"erisk_own_{path.stem}"  # the same wherever the folder moves, as pickles name it
    _refresh(name, path, path.parent, declared)
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        try:
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def import_local(name: str, root: Path, declared: Sequence[Path]) -> ModuleType:
    """Import a module by its dotted name below `root`."""
    _refresh(name, module_files(name, root)[-1], root, declared)
    return importlib.import_module(name)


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


def _refresh(name: str, path: Path, root: Path, declared: Sequence[Path]) -> None:
    """Forget each module whose code, imports or data have changed, so that it is imported again."""
    sources = python_sources(path, root)
    digests = {file: digest_of([file]) for file in [*sources, *declared]}
    names = {_dotted(file, root): file for file in sources[1:] if file.is_relative_to(root)}
    for module, source in (names | {name: path}).items():
        now = {file: digests[file] for file in [*python_sources(source, root), *declared]}
        before = _rested_on.get(module, {})
        if source not in before or any(before.get(file, new) != new for file, new in now.items()):
            _forget(module, source)
            before = {}
        _rested_on[module] = before | now
    sys.path[:] = [str(root), *(entry for entry in sys.path if entry != str(root))]
    importlib.invalidate_caches()


def _dotted(file: Path, root: Path) -> str:
    return ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")


def _forget(name: str, source: Path) -> None:
    with suppress(OSError):  # a .pyc misses an edit within the same second
        Path(importlib.util.cache_from_source(str(source))).unlink()
    loaded = Path(getattr(sys.modules.get(name), "__file__", None) or "").resolve()
    if name in sys.modules and (loaded == source or loaded in _rested_on.get(name, {})):
        del sys.modules[name]
        package, _, child = name.rpartition(".")
        getattr(sys.modules.get(package), "__dict__", {}).pop(child, None)
