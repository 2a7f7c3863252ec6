"""A folder or zip: which files are histories, which label them, and which belong together."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from erisk_bot.corpus.corpus import SPLIT_NAME, Draft, Notes, Part, is_joinable, set_label
from erisk_bot.corpus.hints import Hints
from erisk_bot.corpus.histories import (
    CHUNK,
    Piece,
    described,
    read_round,
    read_threads,
    read_xml,
    unread,
)
from erisk_bot.corpus.tables import read_table, table_in
from erisk_bot.formats.files import File, format_of, open_files, read_json
from erisk_bot.formats.tables import MissingColumnError, is_table
from erisk_bot.formats.text import counted
from erisk_runs.support.errors import InputError, at, some
from erisk_runs.support.progress import track

_LABEL_FOLDER = re.compile(r"(pos|neg)(?:(?:itive|ative)s?([ _-]examples.*)?)?", re.IGNORECASE)
_ARCHIVES = {".zip", ".tar", ".tgz", ".bz2", ".xz", ".7z", ".rar"}

type _Reader = Callable[[File, Notes], Iterator[Piece]]
# A user's files by chunk or round, where None is the whole history.
type _Pieces = dict[int | None, tuple[File, list[Draft]]]


@dataclass
class _Group:
    """Files within which an id means one person: a year's collection, or one split of it."""

    root: PurePosixPath
    histories: dict[File, _Reader] = field(default_factory=dict)
    truths: list[Path] = field(default_factory=list)
    splits: dict[File, PurePosixPath] = field(default_factory=dict)


def read_download(path: Path, hints: Hints, overruled: bool, same_users: bool) -> list[Part]:
    """A file for each user, chunk or round or, failing that, tables."""
    with open_files(path) as files:
        groups, others = _arrange(files)
        parts = [_read_group(path, group) for group in groups]
    if not (parts := parts or _read_tables(path, others, hints, overruled, same_users)):
        raise unread(path, _found(others))
    used = {table_in(part.name) for part in parts} | {t for part in parts for t in part.truths}
    unused = (str(file.name) for file in others if file.place not in used)
    parts[0].notes.add("files that were not read", unused)
    return parts


def truths_alone(path: Path) -> Part | None:
    """The path's truth files, where no history need be parsed to know every label."""
    with open_files(path) as files:
        groups, others = _arrange(files)
    if not groups and [file.place for file in others] == [path]:
        return Part(path, truths=[path])
    if len(groups) != 1 or any(_folder_label(path, f) is not None for f in groups[0].histories):
        return None
    folders = {str(file.name): path / split for file, split in groups[0].splits.items()}
    return Part(path, truths=groups[0].truths, folders=folders)


def _arrange(files: list[File]) -> tuple[list[_Group], list[File]]:
    """The groups of histories, and the files that are part of none."""
    histories = {file: reader for file in files if (reader := _reader(file))}
    folders = {folder for file in histories for folder in file.name.parents}
    folders = {
        f for f in folders if not (CHUNK.fullmatch(f.name) or _LABEL_FOLDER.fullmatch(f.name))
    }
    groups: dict[PurePosixPath, _Group] = {}
    for file in filter(_is_truth, files):
        if root := _nearest(file.name.parents, folders):
            groups.setdefault(root, _Group(root)).truths.append(file.place)
    with_truth, pairs = set(groups), _label_pairs(histories)
    for file, reader in histories.items():
        pair = pairs.get(file, PurePosixPath())
        root = _nearest(file.name.parents, with_truth) or pair
        group = groups.setdefault(root, _Group(root))
        group.histories[file] = reader
        is_pattern = pair not in file.name.parents
        group.splits[file] = pair if is_pattern else _split_folder(file.name, root)
    found = [group for _, group in sorted(groups.items()) if group.histories]
    for group in found:
        if group.truths and len(set(group.splits.values())) == 1:
            group.splits = dict.fromkeys(group.splits, group.root)
    truths = {truth for group in found for truth in group.truths}
    return found, [file for file in files if file not in histories and file.place not in truths]


def _reader(file: File) -> _Reader | None:
    if (ending := file.name.suffix.lower()) != ".json":
        return read_xml if ending == ".xml" else None
    data = file.read()

    def has(*keys: bytes) -> bool:
        return all(re.search(rb'"%b"\s*:' % key, data) for key in keys)

    if has(b"submission"):
        return read_threads
    if has(b"targetSubject") or has(b"nick", b"number"):
        return read_round
    return read_threads if file.name.name.lower().startswith("subject") else None


def _is_truth(file: File) -> bool:
    plain = format_of(file.name) in {"", ".txt"} or is_table(file.place)
    return plain and "truth" in file.name.name.lower()


def _nearest(parents: Iterable[PurePosixPath], among: set[PurePosixPath]) -> PurePosixPath | None:
    return next((folder for folder in parents if folder in among), None)


def _label_pairs(histories: Iterable[File]) -> dict[File, PurePosixPath]:
    """For each history in a label folder, the path that names its pair of label folders.

    That is the folder above them, or a pattern where pairs with different endings lie together.
    """
    patterns: defaultdict[PurePosixPath, dict[str, str]] = defaultdict(dict)
    places = {}
    for file in histories:
        for folder in file.name.parents:
            if found := _LABEL_FOLDER.fullmatch(folder.name):
                above = next(up for up in folder.parents if not CHUNK.fullmatch(up.name))
                ending = re.sub(r"examples|chunks|[\W_]", "", (found[2] or "").lower())
                pattern = f"*{found[2]}" if found[2] else "?" * len(folder.name)
                places[file] = above, patterns[above].setdefault(ending, pattern)
                break
    return {
        file: above / pattern if len(patterns[above]) > 1 else above
        for file, (above, pattern) in places.items()
    }


def _split_folder(name: PurePosixPath, root: PurePosixPath) -> PurePosixPath:
    for folder in name.relative_to(root).parents:
        if SPLIT_NAME.search(folder.name) and not _LABEL_FOLDER.fullmatch(folder.name):
            return root / folder
    return root


def _folder_label(path: Path, file: File) -> int | None:
    """From a folder below the given path, or from the one that the path itself names."""
    given = (path.parent if path == file.place else path).absolute()
    names = (
        n for n in reversed(given.parts) if not (CHUNK.fullmatch(n) or SPLIT_NAME.fullmatch(n))
    )
    own = next(names, "")
    for name in (*reversed(file.name.parts[:-1]), own.removesuffix(".zip")):
        if found := _LABEL_FOLDER.fullmatch(name):
            return int(found[1].lower() == "pos")
    return None


def _read_group(path: Path, group: _Group) -> Part:
    part = Part(path / group.root, truths=group.truths)
    users: defaultdict[str, _Pieces] = defaultdict(dict)
    for file, read in track(group.histories.items(), f"reading {path.name}", len(group.histories)):
        split, label, copied = path / group.splits[file], _folder_label(path, file), False
        for nick, number, drafts in read(file, part.notes):
            part.folders[nick] = split
            first, same = users[nick].setdefault(number, (file, drafts))
            if same != drafts:
                raise _two_histories(nick, first, file)
            copied |= first is not file
            if label is not None:
                with at(file.place):
                    set_label(part.labels, nick, label)
        part.notes.add("copies of a file, read once", [str(file.name)] * copied)
    numbers = {number for pieces in users.values() for number in pieces if number is not None}
    if saved_rounds := read_round in group.histories.values():
        lacking = (
            str(n) for n in range(1, min(max(numbers, default=0), 10_000)) if n not in numbers
        )
        part.notes.add("rounds that have no file", lacking)
    for nick in list(users):
        pieces = users.pop(nick)
        if not saved_rounds and None not in pieces and len(pieces) < len(numbers):
            part.notes.add("users who lack a chunk that others have", [nick])
        part.add(nick, _joined(nick, pieces), in_order=saved_rounds and None not in pieces)
    return part


def _joined(nick: str, pieces: _Pieces) -> list[Draft]:
    """The chunks in order, or the whole history where a download has that as well."""
    chunks = [pieces[number] for number in sorted(n for n in pieces if n is not None)]
    if None not in pieces:
        return [draft for _, drafts in chunks for draft in drafts]
    whole, history = pieces[None]
    for file, drafts in chunks:
        if not set(drafts) <= set(history):
            raise _two_histories(nick, whole, file)
    return history


def _two_histories(nick: str, first: File, second: File) -> InputError:
    return InputError(
        f"{first.place} and {second.place} give {nick} different histories; "
        "if they are different people, give their folders as separate corpora"
    )


def _read_tables(
    path: Path, files: list[File], hints: Hints, overruled: bool, same_users: bool
) -> list[Part]:
    """Each table of writings, with the truth files beside it. Other tables are passed over."""
    parts, refusals = [], []
    for file in (file for file in files if is_table(file.place) and not _is_truth(file)):
        try:
            found = read_table(file.place, hints, overruled)
        except MissingColumnError as error:
            refusals.append(error)
            continue
        truths = [f.place for f in files if f.name.parent == file.name.parent and _is_truth(f)]
        for part in found:
            if same_users and is_joinable(part.name):
                part.folders = dict.fromkeys(part.histories, file.place.parent)
            parts.append(replace(part, truths=truths))
    if refusals and not parts:
        if len(files) == len(refusals) + sum(map(_is_truth, files)):
            raise refusals[0]
        raise unread(path, f"{_found(files)}, and {refusals[0]}")
    return parts


def _found(files: list[File]) -> str:
    """What lies where histories were expected."""
    if archives := [file.place for file in files if format_of(file.name) in _ARCHIVES]:
        if archives[0].suffix.lower() == ".zip" and archives[0].exists():
            return f"the archive {archives[0]}, which is read if you give its own path"
        return f"the archive {archives[0]}, which you must unpack first"
    endings = Counter(file.name.suffix.lower() or "plain" for file in files)
    kinds = [counted(count, f"{ending} file") for ending, count in endings.most_common()]
    found = f"{some(kinds)} ({some(str(file.name) for file in files)})" if files else "no file"
    if document := next((file for file in files if format_of(file.name) == ".json"), None):
        found += f", where {document.name} is {described(read_json(document.place))}"
    return found
