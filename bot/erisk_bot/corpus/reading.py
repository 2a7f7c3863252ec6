"""From the paths that a user gives to a corpus, or to its labels alone."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from erisk_bot.corpus.corpus import Corpus, require_one_split, several_splits
from erisk_bot.corpus.joining import join
from erisk_bot.corpus.labelling import label, label_from
from erisk_bot.corpus.layout import arrange, folder_label
from erisk_bot.corpus.notes import Notes
from erisk_bot.corpus.part import Part
from erisk_bot.corpus.rows import COLUMNS, read_table, read_table_labels, table_in
from erisk_bot.corpus.truth import parse_truth
from erisk_bot.formats.files import open_files, reading
from erisk_bot.formats.tables import MissingColumnError
from erisk_bot.journal.files import is_database
from erisk_runs.errors import InputError, suggest
from erisk_runs.heap import rare_collections


@rare_collections()
def read_corpus(
    paths: Sequence[Path], *, columns: Mapping[str, str] | None = None, truth: Path | None = None
) -> Corpus:
    """Folders, zips, tables and journals as one corpus.

    `columns` maps our names for columns to a table's own. `truth` labels the corpora that have no
    labels, or overrules theirs if all have some.
    """
    _check(columns)
    if not paths:
        raise InputError("no corpus was given")
    given = _given_truth(truth, columns) if truth else {}
    sources = [(path, _read(path, columns)) for path in paths]
    parts = [part for _, found in sources for part in found]
    notes = Notes()
    if truth:
        label_from(truth, given, parts, notes)
    splits: list[Path] = []
    warnings = []
    for path, found in sources:
        if not any(history for part in found for history in part.histories.values()):
            raise InputError(f"{path} holds no writings")
        if len(its_splits := [split for part in found for split in part.splits()]) > 1:
            splits += its_splits
            warnings.append(several_splits(str(path), its_splits))
    for part in parts:
        label(part)
        warnings += [f"{part.name}: {n}" if len(parts) > 1 else n for n in part.notes.lines()]
    users, labels, origins = join(parts, notes)
    nicks = {user.nick for user in users}
    notes.add("users with no label", (user.nick for user in users if user.label is None))
    notes.add("users with a label but no writings", (nick for nick in labels if nick not in nicks))
    if len(set(labels.values())) == 1:
        warnings.append(f"one class only: every label is {max(labels.values())}")
    split_of = {nick: _split_name(split, paths) for nick, split in origins.items() if splits}
    name = ", ".join(map(str, paths))
    return Corpus(name, users, labels, warnings + notes.lines(), splits, split_of)


def read_truth(path: Path, *, columns: Mapping[str, str] | None = None) -> dict[str, int]:
    """The labels in a truth file or a corpus. Histories are parsed only if labels need them."""
    _check(columns)
    labels = _table_truth(path, columns) if table_in(path) else _files_truth(path, columns)
    if not labels:
        raise InputError(f"{path} holds no labels; give a truth file, or a corpus that has one")
    return labels


def _split_name(split: Path, paths: Sequence[Path]) -> str:
    below = (split.relative_to(path).as_posix() for path in paths if path in split.parents)
    return next(below, split.name)


def _read(path: Path, columns: Mapping[str, str] | None) -> list[Part]:
    if table_in(path):
        return read_table(path, columns)
    if _is_sqlite(path):
        from erisk_bot.journal import read_users

        return [Part(path, {user.nick: user.writings for user in read_users(path)})]
    from erisk_bot.corpus.downloads import read_download  # keeps the package light to import

    return read_download(path, columns)


def _given_truth(path: Path, columns: Mapping[str, str] | None) -> dict[str, int]:
    """The names in `columns` are the corpus's, which a table of labels need not share."""
    with suppress(MissingColumnError):
        return read_truth(path, columns=columns)
    return read_truth(path)


def _table_truth(path: Path, columns: Mapping[str, str] | None) -> dict[str, int]:
    try:
        return read_table_labels(path, columns)
    except MissingColumnError:
        with suppress(InputError), open_files(path) as (file,):  # two columns need no header
            return parse_truth(file)
        raise


def _files_truth(path: Path, columns: Mapping[str, str] | None) -> dict[str, int]:
    if _is_sqlite(path):
        return {}
    with open_files(path) as files:
        groups, others = arrange(files)
        if not groups and len(others) == 1 and others[0].place == path:
            return parse_truth(others[0])
        if len(groups) == 1 and all(folder_label(f.name) is None for f in groups[0].histories):
            folders = {str(file): path / at for file, at in groups[0].split_folders().items()}
            part = Part(path, truths=groups[0].truths, folders=folders)
            require_one_split(str(path), part.splits())
            label(part)
            return part.labels
    corpus = read_corpus([path], columns=columns)
    require_one_split(corpus.name, corpus.splits)
    return corpus.truth


def _is_sqlite(path: Path) -> bool:
    with reading(path):
        return is_database(path)


def _check(columns: Mapping[str, str] | None) -> None:
    for name in columns or {}:
        if name not in COLUMNS:
            raise InputError(f"a corpus has no column '{name}'; {suggest(name, COLUMNS)}")
