"""The forms in which callers may give corpora, labels and paths."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import structlog

from erisk_bot.corpus import Corpus, read_corpus, read_truth
from erisk_runs import User
from erisk_runs.core.runs import Runs
from erisk_runs.runs_file.models import read_record

Place = Path | str
CorpusSource = Corpus | Place | Sequence[Place] | Sequence[User]
TruthSource = CorpusSource | Mapping[str, int]

log = structlog.get_logger()


def corpus_of(source: CorpusSource) -> Corpus:
    """Reads the corpus if need be, and logs whatever is odd about it."""
    if not isinstance(source, Corpus):
        items = [source] if isinstance(source, Path | str) else source
        if users := [item for item in items if isinstance(item, User)]:
            truth = {user.nick: user.label for user in users if user.label is not None}
            return Corpus("the users given", users, truth)
        source = read_corpus([Path(item) for item in items if not isinstance(item, User)])
    for note in source.notes:
        log.warning(note)
    return source


def truth_of(source: TruthSource) -> Mapping[str, int]:
    if isinstance(source, Mapping):
        return source
    return read_truth(Path(source)) if isinstance(source, Path | str) else corpus_of(source).truth


def path_of(place: Place | None) -> Path | None:
    return None if place is None else Path(place)


def warn_if_trained_on(runs: Runs, users: Sequence[User]) -> None:
    known = set(read_record(runs.models)["trained_on"]) if runs.models else set()
    if count := sum(user.digest() in known for user in users) if known else 0:
        log.warning(
            f"the models were trained on {count:,} of these {len(users):,} users, "
            "so the results are too good; use users that they have not seen"
        )
