"""A folder or zip: a file for each user or chunk of a history, or failing that, tables."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from erisk_bot.corpus.layout import Group, arrange, chunk_number, folder_label, is_truth
from erisk_bot.corpus.part import Draft, Part, set_label
from erisk_bot.corpus.rows import read_table, table_in
from erisk_bot.corpus.threads import read_threads
from erisk_bot.corpus.xml_files import read_xml
from erisk_bot.formats.files import File, open_files
from erisk_bot.formats.tables import MissingColumnError, is_table
from erisk_runs.errors import InputError, at, some
from erisk_runs.progress import track

# A user's files by chunk number, where None is the whole history.
_Pieces = dict[int | None, tuple[File, list[Draft]]]


def read_download(path: Path, columns: Mapping[str, str] | None) -> list[Part]:
    with open_files(path) as files:
        groups, others = arrange(files)
        parts = [_read_group(path, group) for group in groups] or _read_tables(others, columns)
    if not parts:
        raise _no_histories(path, others)
    used = {table_in(part.name) for part in parts} | {f.place for p in parts for f in p.truths}
    parts[0].notes.add(
        "files that were not read", (str(f.name) for f in others if f.place not in used)
    )
    return parts


def _read_tables(files: list[File], columns: Mapping[str, str] | None) -> list[Part]:
    """Each table of writings, with the truth files beside it. Other tables are passed over."""
    parts, refusals = [], []
    for file in (file for file in files if is_table(file.place) and not is_truth(file)):
        try:
            found = read_table(file.place, columns)
        except MissingColumnError as error:
            refusals.append(error)
            continue
        beside = (other for other in files if other.name.parent == file.name.parent)
        truths = [other.in_memory() for other in beside if is_truth(other)]
        parts += [replace(part, truths=truths) for part in found]
    if refusals and not parts:
        raise refusals[0]
    return parts


def _read_group(path: Path, group: Group) -> Part:
    part = Part(path / group.root, truths=[file.in_memory() for file in group.truths])
    folders = group.split_folders()
    users: defaultdict[str, _Pieces] = defaultdict(dict)
    for file in track(group.histories, f"reading {path.name}"):
        read = read_xml if file.name.suffix.lower() == ".xml" else read_threads
        for nick, drafts in read(file, part.notes):
            part.folders[nick] = path / folders[file.name]
            first, same = users[nick].setdefault(chunk_number(file.name, nick), (file, drafts))
            if same != drafts:
                raise _two_histories(nick, first, file)
            if first is not file:
                part.notes.add("copies of a file, read once", [str(file.name)])
            with at(file.place):
                set_label(part.labels, nick, folder_label(file.name))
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
        problem += f". It holds {some(others)}; give a zip by its own path"
    return InputError(problem)
