"""A folder or zip with a file for each user, or for each chunk of a user's history."""

from collections import defaultdict
from pathlib import Path

from erisk_bot.corpus.files import File, open_files
from erisk_bot.corpus.layout import Group, arrange, chunk_number, folder_label
from erisk_bot.corpus.part import Draft, Part, set_label
from erisk_bot.corpus.threads import read_threads
from erisk_bot.corpus.xml_files import read_xml
from erisk_runs.errors import InputError, some
from erisk_runs.progress import track

# A user's files by chunk number, where None is the whole history.
_Pieces = dict[int | None, tuple[File, list[Draft]]]


def read_download(path: Path) -> tuple[list[Part], list[Path]]:
    """The parts of a download, and the paths of the splits that it holds."""
    with open_files(path) as files:
        groups, others = arrange(files)
        if not groups:
            raise _no_histories(path, others)
        parts = [_read_group(path, group) for group in groups]
        parts[0].notes.add("files that were not read", (str(file.name) for file in others))
        return parts, [path / split for group in groups for split in group.splits()]


def _read_group(path: Path, group: Group) -> Part:
    part = Part(path / group.root, truths=[file.in_memory() for file in group.truths])
    users: defaultdict[str, _Pieces] = defaultdict(dict)
    for file in track(group.histories, f"reading {path.name}"):
        read = read_xml if file.name.suffix.lower() == ".xml" else read_threads
        for nick, drafts in read(file, part.notes):
            first, same = users[nick].setdefault(chunk_number(file.name, nick), (file, drafts))
            if same != drafts:
                raise _two_histories(nick, first, file)
            if first is not file:
                part.notes.add("copies of a file, read once", [str(file.name)])
            try:
                set_label(part.labels, nick, folder_label(file.name))
            except InputError as error:
                raise InputError(f"{file.place}: {error}") from None
    chunks = {number for pieces in users.values() for number in pieces if number is not None}
    for nick in list(users):
        pieces = users.pop(nick)
        if None not in pieces and len(pieces) < len(chunks):
            part.notes.add("users who lack a chunk that others have", [nick])
        part.add(nick, _joined(nick, pieces))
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


def _no_histories(path: Path, files: list[File]) -> InputError:
    problem = (
        f"{path} holds no histories: a corpus is a folder or zip of subject*.xml or subject*.json "
        "files, or a CSV, TSV, JSON Lines or Parquet table"
    )
    others = [str(file.name) for file in files if file.place != path]
    if others:
        problem += f". It holds {some(others)}; give a table or zip by its own path"
    return InputError(problem)
