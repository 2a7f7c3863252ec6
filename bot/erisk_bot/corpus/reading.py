"""From the paths that a user gives to one corpus, or to its labels alone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from itertools import count
from pathlib import Path

from erisk_bot.corpus.corpus import (
    Corpus,
    Draft,
    Notes,
    Part,
    doubles,
    require_one_split,
    set_label,
    several_splits,
)
from erisk_bot.corpus.downloads import read_download, truths_alone
from erisk_bot.corpus.hints import ColumnNames, Hints, Marks, Words
from erisk_bot.corpus.tables import read_table, table_in
from erisk_bot.corpus.truth import label, label_from, read_truth_file
from erisk_bot.formats.files import as_path, reading
from erisk_bot.journal import read_users
from erisk_bot.journal.files import is_database
from erisk_runs.core.writing import Thread, User, Writing
from erisk_runs.support.errors import InputError, at
from erisk_runs.support.heap import rare_collections

type Truth = Path | str | Mapping[str, object]


@rare_collections()
def read_corpus(
    paths: Path | str | Iterable[Path | str],
    *,
    columns: ColumnNames | None = None,
    truth: Truth | None = None,
    positive: Words = (),
    same_users: bool = False,
) -> Corpus:
    """Folders, zips, tables and journals as one corpus.

    `columns` maps our names for columns to a table's own, or to several, of which the first with
    a value counts. `truth` labels the corpora that have no labels, or overrules theirs if all have
    some. `positive` are the labels that mean "at risk". With `same_users`, an id means one person
    in all the corpora.
    """
    given = (
        paths
        if isinstance(paths, Sequence | Set | Iterator) and not isinstance(paths, str)
        else [paths]
    )
    if not (places := [as_path(path, "a corpus") for path in given]):
        raise InputError("no corpus was given")
    hints = Hints(columns, positive)
    corpus = _corpus(places, hints, truth, same_users)
    hints.check_used(corpus.name)
    return corpus


def read_truth(
    truth: Truth, *, columns: ColumnNames | None = None, positive: Words = ()
) -> dict[str, int]:
    """The labels in a truth file or a corpus. Histories are parsed only if labels need them."""
    hints = Hints(columns, positive)
    labels = _truth(truth, hints)
    is_table = not isinstance(truth, Mapping) and table_in(Path(truth))
    hints.check_used(_name(truth), ["nick", "label", "split"] if is_table else [])
    return labels


def _corpus(paths: list[Path], hints: Hints, truth: Truth | None, same_users: bool) -> Corpus:
    given = None if truth is None else _truth(truth, hints)
    sources = [(path, _read(path, hints, bool(given), same_users)) for path in paths]
    parts = [part for _, found in sources for part in found]
    notes = Notes()
    if given:
        label_from(_name(truth), given, parts, same_users, notes)
    splits: list[Path] = []
    warnings = []
    for path, found in sources:
        if not any(history for part in found for history in part.histories.values()):
            raise InputError(f"{path} holds no writings")
        if len(its_splits := list({s: None for part in found for s in part.splits()})) > 1:
            splits += its_splits
            warnings.append(several_splits(str(path), its_splits))
    for part in parts:
        label(part, hints)
        warnings += [f"{part.name}: {n}" if len(parts) > 1 else n for n in part.notes.lines()]
    users, labels, origins = _join([_merged(parts, notes)] if same_users else parts, notes)
    nicks = {user.nick for user in users}
    notes.add("users with no label", (user.nick for user in users if user.label is None))
    notes.add("users with a label but no writings", (nick for nick in labels if nick not in nicks))
    if len(set(labels.values())) == 1:
        warnings.append(f"one class only: every label is {max(labels.values())}")
    split_of = {nick: _split_name(split, paths) for nick, split in origins.items() if splits}
    name = ", ".join(map(str, paths))
    given_in = {
        s: n
        for n, (_, found) in enumerate(sources)
        for p in found
        for s in {*p.split_by_user().values()}
    }
    source_of = {nick: given_in.get(split, 0) for nick, split in origins.items()}
    return Corpus(name, users, labels, warnings + notes.lines(), splits, split_of, source_of)


def _truth(truth: Truth, hints: Hints) -> dict[str, int]:
    if isinstance(truth, Mapping):
        marks: Marks = {
            (str(n), "" if v is None else str(v)): f"the truth, at {n}" for n, v in truth.items()
        }
        labels = hints.labels(marks)
    elif table_in(path := as_path(truth, "the truth, if it is no mapping of nicks to labels,")):
        labels = read_truth_file(path, hints)
    elif _is_journal(path):
        labels = {}
    elif part := truths_alone(path):
        require_one_split(str(path), part.splits())
        label(part, hints)
        labels = part.labels
    else:
        corpus = _corpus([path], hints, None, False)
        require_one_split(corpus.name, corpus.splits)
        labels = corpus.truth
    if not labels:
        raise InputError(
            f"{_name(truth)} holds no labels; give a truth file, or a corpus that has one"
        )
    return labels


def _name(truth: Truth | None) -> str:
    return "the truth" if isinstance(truth, Mapping) else str(truth)


def _split_name(split: Path, paths: Sequence[Path]) -> str:
    below = (split.relative_to(path).as_posix() for path in paths if path in split.parents)
    return next(below, split.name).replace("*_", "")


def _read(path: Path, hints: Hints, overruled: bool, same_users: bool) -> list[Part]:
    if table_in(path):
        return read_table(path, hints, overruled)
    if _is_journal(path):
        return [Part(path, {user.nick: user.writings for user in read_users(path)})]
    return read_download(path, hints, overruled, same_users)


def _is_journal(path: Path) -> bool:
    with reading(path):
        return is_database(path)


def _merged(parts: Sequence[Part], notes: Notes) -> Part:
    """One history for each id. A dated writing that an earlier part has is read once."""
    whole = Part(parts[0].name)
    histories: defaultdict[str, list[Draft]] = defaultdict(list)
    for part in parts:
        whole.folders |= part.split_by_user()
        with at(part.name):
            for nick, value in part.labels.items():
                set_label(whole.labels, nick, value)
        for nick, writings in part.histories.items():
            known = {draft for draft in histories[nick] if draft.date}
            new = [draft for draft in map(Draft.of, writings) if draft not in known]
            notes.add("writings given twice, read once", [nick] * (len(writings) - len(new)))
            histories[nick] += new
    for nick, drafts in histories.items():
        whole.add(nick, drafts)
    return whole


def _join(
    parts: Sequence[Part], notes: Notes
) -> tuple[list[User], dict[str, int], dict[str, Path]]:
    """The users in nick order, every label, and the split that each user came from."""
    namesakes: defaultdict[str, list[User]] = defaultdict(list)
    came_from: defaultdict[str, list[Path]] = defaultdict(list)
    for part in parts:
        split_of = part.split_by_user()
        for nick, writings in part.histories.items():
            user = User(nick, part.labels.get(nick), writings)
            if writings and _admit(user, namesakes[nick], notes):
                came_from[nick].append(split_of[nick])
    users = {nick: first for nick, (first, *_) in namesakes.items()}
    origins = {nick: first for nick, (first, *_) in came_from.items()}
    for nick, (_, *others) in namesakes.items():
        for user, split in zip(others, came_from[nick][1:], strict=True):
            free = next(name for n in count(2) if (name := f"{nick}~{n}") not in users)
            users[free], origins[free] = _renamed(user, free), split
            notes.add(
                "users renamed because another corpus has their id, without --same-users", [free]
            )
    ordered = [users[nick] for nick in sorted(users)]
    notes.add("users whose history opens like another's, perhaps one person", doubles(ordered))
    truth = {n: label for part in parts for n, label in part.labels.items() if n not in users}
    truth |= {user.nick: user.label for user in ordered if user.label is not None}
    return ordered, dict(sorted(truth.items())), origins


def _admit(user: User, namesakes: list[User], notes: Notes) -> bool:
    """Whether the user is new."""
    for n, known in enumerate(namesakes):
        if known.writings == user.writings and {known.label, user.label} != {0, 1}:
            namesakes[n] = user if known.label is None else known
            notes.add("users given more than once, read once", [user.nick])
            return False
    namesakes.append(user)
    return True


def _renamed(user: User, nick: str) -> User:
    def moved(writing: Writing) -> Writing:
        if thread := writing.thread:
            messages = (replace(m, author=nick) if m.is_target else m for m in thread.messages)
            thread = Thread(thread.title, tuple(messages))
        return replace(writing, nick=nick, thread=thread)

    return User(nick, user.label, tuple(map(moved, user.writings)))
