"""The forms in which callers may give corpora, labels and paths."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypedDict, cast

import structlog

from erisk_bot.corpus import Corpus, read_corpus, read_truth
from erisk_bot.corpus.hints import ColumnNames, Words
from erisk_bot.corpus.reading import Truth
from erisk_bot.formats.files import as_path
from erisk_runs import InputError, User

Place = Path | str
CorpusSource = Corpus | Place | Sequence[Place] | Sequence[User]
TruthSource = CorpusSource | Mapping[str, int]

log = structlog.get_logger()


class Reading(TypedDict, total=False):
    """How to read a corpus from files: see `read_corpus`."""

    truth: Truth | None
    columns: ColumnNames | None
    positive: Words
    same_users: bool


def corpus_of(
    source: CorpusSource,
    truth: Truth | None = None,
    columns: ColumnNames | None = None,
    positive: Words = (),
    same_users: bool = False,
) -> Corpus:
    """Reads the corpus if need be, and logs whatever is odd about it."""
    if (corpus := _in_memory(source)) is None:
        paths = cast(Place | Sequence[Place], source)
        corpus = read_corpus(
            paths, columns=columns, truth=truth, positive=positive, same_users=same_users
        )
    elif truth is not None:
        corpus = _relabelled(corpus, read_truth(truth, columns=columns, positive=positive))
    elif columns or positive:
        raise InputError("columns and positive go with files, not with users that are read already")
    for note in corpus.notes:
        log.warning(note)
    return corpus


def truth_of(
    source: TruthSource, columns: ColumnNames | None = None, positive: Words = ()
) -> Mapping[str, int]:
    if isinstance(source, Corpus | Sequence) and not isinstance(source, str):
        return corpus_of(source, None, columns, positive).truth
    return read_truth(source, columns=columns, positive=positive)


def path_of(place: Place | None) -> Path | None:
    return None if place is None else as_path(place, "the place")


def _in_memory(source: object) -> Corpus | None:
    if isinstance(source, Corpus):
        return source
    items = source if isinstance(source, Sequence) else ()
    if not (users := [item for item in items if isinstance(item, User)]):
        return None
    if len(users) < len(items):
        raise InputError("a corpus is a list of paths or a list of users, not a mix")
    return Corpus("the users given", users, {u.nick: u.label for u in users if u.label is not None})


def _relabelled(corpus: Corpus, labels: Mapping[str, int]) -> Corpus:
    users = [replace(user, label=labels.get(user.nick, user.label)) for user in corpus.users]
    truth = corpus.truth | {user.nick: user.label for user in users if user.label is not None}
    return replace(corpus, users=users, truth=truth)
