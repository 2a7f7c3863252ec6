"""Which of a download's files are histories, which label them, and which belong together."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from erisk_bot.formats.files import File

_CHUNK = re.compile(r"chunk[ _-]?(\d+)", re.IGNORECASE)
_LABEL_FOLDER = re.compile(r"(pos|neg)(?:(?:itive|ative)s?(?:[ _-]examples.*)?)?", re.IGNORECASE)
_SPLIT_FOLDER = re.compile(r"(?<![a-z])(train(ing)?|test(ing)?|dev|val(idation)?)(?![a-z])", re.I)


@dataclass
class Group:
    """Files within which an id means one person: a year's collection, or one split of it."""

    root: PurePosixPath
    histories: list[File] = field(default_factory=list)
    truths: list[File] = field(default_factory=list)

    def split_folders(self) -> dict[PurePosixPath, PurePosixPath]:
        """By history. They differ where folders like train/ and test/ share their labels."""
        folders = {file.name: _split_folder(file.name, self.root) for file in self.histories}
        several = len(set(folders.values())) > 1
        return folders if several or not self.truths else dict.fromkeys(folders, self.root)


def arrange(files: list[File]) -> tuple[list[Group], list[File]]:
    """The groups of histories, and the files that are part of none."""
    histories = [file for file in files if _is_history(file)]
    folders = {folder for file in histories for folder in file.name.parents}
    folders = {
        f for f in folders if not (_CHUNK.fullmatch(f.name) or _LABEL_FOLDER.fullmatch(f.name))
    }
    groups: dict[PurePosixPath, Group] = {}
    for file in filter(is_truth, files):
        if root := _nearest(file.name.parents, folders):
            groups.setdefault(root, Group(root)).truths.append(file)
    with_truth = set(groups)
    for file in histories:
        root = _nearest(file.name.parents, with_truth) or _above_labels(file.name)
        groups.setdefault(root, Group(root)).histories.append(file)
    found = [group for _, group in sorted(groups.items()) if group.histories]
    used = {file.name for group in found for file in (*group.histories, *group.truths)}
    return found, [file for file in files if file.name not in used]


def folder_label(name: PurePosixPath) -> int | None:
    for folder in name.parents:
        if found := _LABEL_FOLDER.fullmatch(folder.name):
            return int(found[1].lower() == "pos")
    return None


def chunk_number(name: PurePosixPath, nick: str) -> int | None:
    if found := re.fullmatch(rf"{re.escape(nick)}_(\d+)", name.stem, re.IGNORECASE):
        return int(found[1])
    return next((int(found[1]) for p in name.parents if (found := _CHUNK.fullmatch(p.name))), None)


def nick_in(name: PurePosixPath) -> str:
    """The nick that a history's file name gives."""
    chunked = any(_CHUNK.fullmatch(folder.name) for folder in name.parents)
    return re.sub(r"_\d+$", "", name.stem) if chunked else name.stem


def _is_history(file: File) -> bool:
    suffix = file.name.suffix.lower()
    if suffix == ".json":
        return file.name.name.lower().startswith("subject") or b'"submission"' in file.read()
    return suffix == ".xml"


def is_truth(file: File) -> bool:
    plain = file.name.suffix.lower() in {"", ".txt", ".csv", ".tsv"}
    return plain and "truth" in file.name.stem.lower()


def _nearest(parents: Iterable[PurePosixPath], among: set[PurePosixPath]) -> PurePosixPath | None:
    return next((folder for folder in parents if folder in among), None)


def _above_labels(name: PurePosixPath) -> PurePosixPath:
    """The folder that holds pos/ and neg/, or the top for a history in neither."""
    for folder in name.parents:
        if _LABEL_FOLDER.fullmatch(folder.name):
            return next(above for above in folder.parents if not _CHUNK.fullmatch(above.name))
    return PurePosixPath()


def _split_folder(name: PurePosixPath, root: PurePosixPath) -> PurePosixPath:
    for folder in name.relative_to(root).parents:
        if _SPLIT_FOLDER.search(folder.name) and not _LABEL_FOLDER.fullmatch(folder.name):
            return root / folder
    return root
