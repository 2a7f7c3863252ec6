"""The files under a path, be it a folder, a zip, a place inside a zip or one file."""

import csv
import io
import json
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from erisk_runs.errors import InputError, suggest

# Unpacked. The largest eRisk collection has 5 million comments, which is a few GB of JSON.
MAX_ARCHIVE_BYTES = 20 * 10**9
MAX_MEMBER_BYTES = 500 * 10**6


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
        raise InputError(f"{place}, line {error.lineno}: not valid JSON ({error.msg})") from None
    except RecursionError:
        raise InputError(f"{place}: its values are nested too deeply") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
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

    def in_memory(self) -> File:
        """The same file, which can still be read when its archive is closed."""
        data = self.read()
        return File(self.name, self.place, lambda: data)


@contextmanager
def open_files(path: Path) -> Iterator[list[File]]:
    """Every file but the litter of operating systems, with chunk2 before chunk10."""
    with reading(path):
        outer = next((p for p in (path, *path.parents) if p.is_file()), None)
        if path.is_dir():
            yield _ordered(_in_folder(path))
        elif outer and outer.suffix.lower() == ".zip":
            with zipfile.ZipFile(outer) as archive:
                yield _ordered(_in_archive(archive, outer, path.relative_to(outer).parts))
        elif outer == path:
            yield [File(PurePosixPath(path.name), path, path.read_bytes)]
        else:
            raise InputError(f"{path}: there is no such file or folder")


def open_binary(path: Path) -> BinaryIO:
    """One file, which may be inside a zip."""
    if path.exists():
        return path.open("rb")
    with open_files(path) as files:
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
        folders = {"/".join(parts[:n]) for parts, _ in members for n in range(1, len(parts))}
        advice = f"; {suggest('/'.join(inside), folders)}" if folders else ""
        raise InputError(f"{path} holds no '{'/'.join(inside)}'{advice}")
    if (size := sum(member.file_size for _, member in chosen)) > MAX_ARCHIVE_BYTES:
        raise _too_large(path, size, MAX_ARCHIVE_BYTES)
    files = []
    for parts, member in chosen:
        place = path.joinpath(*parts)
        below = PurePosixPath(*(parts[len(inside) :] or parts[-1:]))
        files.append(File(below, place, partial(_unpack, archive, member, place)))
    return files


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo, place: Path) -> bytes:
    if member.file_size > MAX_MEMBER_BYTES:
        raise _too_large(place, member.file_size, MAX_MEMBER_BYTES)
    try:
        with archive.open(member) as stream:
            return stream.read(member.file_size + 1)  # bounded, should the stated size be false
    except RuntimeError:
        raise InputError(
            f"{place} needs a password or an unusual decompressor; "
            "unpack the archive and give the folder"
        ) from None


def _too_large(place: Path, size: int, limit: int) -> InputError:
    return InputError(
        f"{place} unpacks to {size / 1e6:,.0f} MB, past the limit of {limit / 1e6:,.0f} MB; "
        "if you trust the archive, unpack it and give the folder"
    )


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name.lower() in {"__macosx", "thumbs.db", "desktop.ini"}


def _ordered(files: Iterable[File]) -> list[File]:
    return sorted(files, key=lambda f: re.sub(r"\d+", lambda n: n[0].zfill(12), str(f.name)))
