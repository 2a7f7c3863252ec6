"""Posts with their annotators' votes, read from a table or an EXIST file."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import structlog

from erisk_bot.formats.values import parse_text, quote
from erisk_bot.posts import exist
from erisk_bot.posts.ballots import Labels, folded, label_columns, vote_in
from erisk_bot.posts.columns import Columns
from erisk_bot.posts.records import Record, read_records
from erisk_runs.errors import InputError, at
from erisk_runs.posts.votes import Votes

MOST_LABELS = 200
SPLITS = {"train": "train", "dev": "dev", "val": "dev", "test": "test"}  # by how a name starts

log = structlog.get_logger()


@dataclass
class Voted:
    record: Record  # the post's first row
    split: str | None
    votes: list[tuple[str, list[str]]] = field(default_factory=list)  # each with its place


def read_voted(
    path: Path, columns: Columns, *, pictures: bool = False
) -> tuple[list[Voted], exist.Task | None]:
    """The posts that have a vote. A blank label is no vote, nor is one to be ignored."""
    patterns, ignored = columns.label or ["label"], set(map(folded, columns.ignore))
    needed = [pattern for pattern in patterns if "*" not in pattern]
    posts: dict[object, Voted] = {}
    task: exist.Task | None = None
    names: list[str] = []
    for record in read_records(path, columns, pictures=pictures, needed=needed):
        with at(record.place):
            if exist.is_json(path):
                task = task or exist.find_task(record.cells, columns.label)
                panel = task.panel(record.cells)
            else:
                names = names or label_columns(record.cells, patterns)
                panel = [] if (vote := vote_in(record.cells, names)) is None else [vote]
            split = _split(record.cells.get("split"))
        key = (record.key, record.post.image, split) if any(record.id) else record.place
        votes = posts.setdefault(key, Voted(record, split)).votes
        for vote in panel:
            if (kept := [name for name in vote if folded(name) not in ignored]) or not vote:
                votes.append((record.place, kept))
    voted = [post for post in posts.values() if post.votes]
    if not voted:
        raise InputError(f"{path}: no post has a label")
    if len(voted) < len(posts):
        first = next(post.record.place for post in posts.values() if not post.votes)
        log.info("posts with no vote are left out", posts=len(posts) - len(voted), first=first)
    return voted, task


def labels_of(posts: Iterable[Voted], task: exist.Task | None) -> list[str]:
    """The labels that occur, in order, each as it is most often spelt."""
    counts = Counter(name for post in posts for _, vote in post.votes for name in vote)
    if task:
        return [name for name in task.labels if name in counts]
    spellings = {folded(name): name for name, _ in reversed(counts.most_common())}
    if len(spellings) > MOST_LABELS:
        raise InputError(f"{len(spellings):,} different labels: is --label the right column?")
    return [spellings[key] for key in sorted(spellings)]


def tally(posts: Sequence[Voted], names: Sequence[str], task: exist.Task | None) -> Votes:
    labels = Labels(names)

    def spelt(place: str, vote: list[str]) -> Collection[str]:
        with at(place):
            return set(map(labels.named, vote))

    votes = Votes.tally([[spelt(*vote) for vote in post.votes] for post in posts], labels.names)
    return task.ruled(votes) if task else votes


def _split(value: object) -> str | None:
    if value is None:
        return None
    if start := re.match("|".join(SPLITS), parse_text(value, "split").lower()):
        return SPLITS[start[0]]
    raise InputError(
        f"the split is {quote(value)}, not train, dev or test; "
        "if the column 'split' means something else, rename it"
    )
