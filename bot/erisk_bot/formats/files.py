"""The files under a path, be it a folder, a zip, a place inside a zip or one file."""

import csv
import gzip
import io
import json
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from compression import zstd
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path, PurePath, PurePosixPath
from typing import Any, BinaryIO

from erisk_runs.support.errors import InputError, suggest

# Unpacked. The largest eRisk collection has 5 million comments, which is a few GB of JSON.
MAX_ARCHIVE_BYTES = 20 * 10**9
MAX_MEMBER_BYTES = 500 * 10**6

_DECOMPRESSORS: dict[str, Callable[[BinaryIO], Any]] = {
    ".gz": gzip.open,
    # Reddit's dumps are packed with the largest window.
    ".zst": partial(zstd.open, options={zstd.DecompressionParameter.window_log_max: 31}),
}


def as_path(place: object, what: str) -> Path:
    if not isinstance(place, str | os.PathLike):
        raise InputError(f"{what} should be a path, not {type(place).__name__}")
    return Path(place)


def format_of(path: PurePath) -> str:
    """The ending that tells the format: `.csv` of `rows.CSV.gz`."""
    name = PurePath(path.name.lower())
    return (PurePath(name.stem) if name.suffix in _DECOMPRESSORS else name).suffix


@contextmanager
def reading(place: object) -> Iterator[None]:
    """Turns the ways in which a file fails to be read into one message that names it."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename or place}: {error.strerror or error}") from None
    except UnicodeDecodeError:
        raise InputError(f"{place}: this is not UTF-8 text; save it as UTF-8") from None
    except json.JSONDecodeError as error:
        hint = "; a file with an object on each line should end in .jsonl" * ("Extra" in error.msg)
        raise InputError(
            f"{place}, line {error.lineno}: not valid JSON ({error.msg}){hint}"
        ) from None
    except RecursionError:
        raise InputError(f"{place}: its values are nested too deeply") from None
    except (zipfile.BadZipFile, zlib.error, zstd.ZstdError, EOFError, NotImplementedError) as error:
        raise InputError(f"{place}: the archive is damaged ({error}); fetch it again") from None
    except csv.Error as error:
        raise InputError(f"{place}: not a table ({error})") from None


@dataclass(frozen=True)
class File:
    name: PurePosixPath  # below the path that the user gave
    place: Path  # in full, for messages
    load: Callable[[], bytes]

    def read(self) -> bytes:
        with reading(self.place):
            return self.load()


@contextmanager
def open_files(path: Path) -> Iterator[list[File]]:
    """Every file but the litter of operating systems, with chunk2 before chunk10.

    The path may end in a pattern, as in `download/*_examples_test`.
    """
    with reading(path):
        outer = next((p for p in (path, *path.parents) if p.is_file()), None)
        if path.is_dir():
            yield _ordered(_in_folder(path))
        elif outer != path and {"*", "?"} & set(path.name):
            with open_files(path.parent) as files:
                yield [file for file in files if fnmatchcase(file.name.parts[0], path.name)]
        elif outer and outer.suffix.lower() == ".zip":
            with zipfile.ZipFile(outer) as archive:
                yield _ordered(_in_archive(archive, outer, path.relative_to(outer).parts))
        elif outer == path:
            yield [File(PurePosixPath(path.name), path, path.read_bytes)]
        else:
            raise InputError(f"{path}: there is no such file or folder")


def open_binary(path: Path) -> BinaryIO:
    """One file, which may be compressed or inside a zip."""
    if not (decompressed := _DECOMPRESSORS.get(path.suffix.lower())):
        return _open_stored(path)
    with _open_stored(path) as stored, decompressed(stored) as stream:
        if len(data := stream.read(MAX_MEMBER_BYTES + 1)) > MAX_MEMBER_BYTES:
            raise _too_large(path, MAX_MEMBER_BYTES)
    return io.BytesIO(data)


def open_text(path: Path) -> io.TextIOWrapper:
    return io.TextIOWrapper(open_binary(path), encoding="utf-8-sig", newline="")


def read_bytes(path: Path) -> bytes:
    with reading(path), open_binary(path) as stream:
        return stream.read()


def read_json(path: Path) -> Any:
    with reading(path):
        return json.loads(read_bytes(path), strict=False)


def _open_stored(path: Path) -> BinaryIO:
    if path.exists():
        return path.open("rb")
    with open_files(path) as files:
        if [file.place for file in files] != [path]:
            raise InputError(f"{path} is not one file")
        return io.BytesIO(files[0].read())


def _in_folder(folder: Path) -> Iterator[File]:
    def refuse(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = [name for name in folders if not _is_litter(name)]
        for path in (Path(parent, name) for name in names if not _is_litter(name)):
            yield File(PurePosixPath(*path.relative_to(folder).parts), path, path.read_bytes)


def _in_archive(archive: zipfile.ZipFile, path: Path, inside: tuple[str, ...]) -> list[File]:
    members = []
    for member in archive.infolist():
        name = member.filename.replace("\\", "/")
        parts = PurePosixPath(name.lstrip("/")).parts
        if parts and not name.endswith("/") and not any(map(_is_litter, parts)):
            members.append((parts, member))
    chosen = [(parts, member) for parts, member in members if parts[: len(inside)] == inside]
    if inside and not chosen:
        if nested := [name for name in inside[:-1] if name.lower().endswith(".zip")]:
            raise InputError(f"{path / nested[0]} is an archive in an archive; unpack it first")
        folders = {"/".join(parts[:n]) for parts, _ in members for n in range(1, len(parts))}
        advice = f"; {suggest('/'.join(inside), folders)}" if folders else ""
        raise InputError(f"{path} holds no '{'/'.join(inside)}'{advice}")
    if sum(member.file_size for _, member in chosen) > MAX_ARCHIVE_BYTES:
        raise _too_large(path, MAX_ARCHIVE_BYTES)
    files = []
    for parts, member in chosen:
        place = path.joinpath(*parts)
        below = PurePosixPath(*(parts[len(inside) :] or parts[-1:]))
        files.append(File(below, place, partial(_unpack, archive, member, place)))
    return files


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo, place: Path) -> bytes:
    if member.file_size > MAX_MEMBER_BYTES:
        raise _too_large(place, MAX_MEMBER_BYTES)
    try:
        with archive.open(member) as stream:
            return stream.read(member.file_size + 1)  # bounded, should the stated size be false
    except RuntimeError:
        raise InputError(
            f"{place} needs a password or an unusual decompressor; "
            "unpack the archive and give the folder"
        ) from None


def _too_large(place: Path, limit: int) -> InputError:
    return InputError(
        f"{place} unpacks to more than the limit of {limit / 1e6:,.0f} MB; "
        "if you trust it, unpack it and give what comes out"
    )


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name.lower() in {"__macosx", "thumbs.db", "desktop.ini"}


def _ordered(files: Iterable[File]) -> list[File]:
    return sorted(files, key=lambda f: re.sub(r"\d+", lambda n: n[0].zfill(12), str(f.name)))
