"""Posts with their annotators' votes, and the many spellings of one label."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

import structlog

from erisk_bot.formats.values import (
    flattened,
    is_missing,
    opens_list,
    parse_flag,
    parse_list,
    parse_number,
    parse_text,
    quote,
)
from erisk_bot.posts import exist
from erisk_bot.posts.reading import Columns, PostRow, read_posts, whole
from erisk_runs.classifiers.votes import Votes
from erisk_runs.support.errors import InputError, at, some

MOST_LABELS = 200
SPLITS = {"train": "train", "dev": "dev", "val": "dev", "test": "test"}  # by how a name starts

type Panel = list[list[str]]  # each annotator's labels

log = structlog.get_logger()


@dataclass
class Voted:
    row: PostRow  # the post's first row
    split: str | None
    votes: list[tuple[str, list[str]]] = field(default_factory=list)  # each with its place


def read_voted(
    path: Path, columns: Columns, *, pictures: bool = False
) -> tuple[list[Voted], exist.Task | None]:
    """The posts that have a vote. A blank label is no vote, nor is one to be ignored."""
    ignored = set(map(folded, columns.ignore))
    needed = [pattern for pattern in columns.label or ["label"] if "*" not in pattern]
    posts: dict[object, Voted] = {}
    rows = list(read_posts(path, columns, pictures=pictures, needed=needed))
    if len(rows) > 1 and not (any(rows[0].key) or pictures):
        del rows[0]  # a second header, such as one of units
    panel_of, task = _panel_reader(path, rows, columns.label)
    for row in rows:
        with at(row.place):
            panel = panel_of(row.cells)
            split = _split(row.cells.get("split"))
        key = (row.key, row.post.image, split) if any(row.id) else row.place
        votes = posts.setdefault(key, Voted(row, split)).votes
        for vote in panel:
            if (kept := [name for name in vote if folded(name) not in ignored]) or not vote:
                votes.append((row.place, kept))
    voted = [post for post in posts.values() if post.votes]
    if not voted:
        raise InputError(f"{path}: no post has a label")
    if len(voted) < len(posts):
        first = next(post.row.place for post in posts.values() if not post.votes)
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
    votes = task.ruled(votes) if task else votes
    if len(names) > 1 and votes.hard.all():
        raise InputError(
            f"{posts[0].row.place}: every post has every label ({some(names)}), "
            "so there is nothing to tell apart; is --label the right column?"
        )
    return votes


def _split(value: object) -> str | None:
    if value is None:
        return None
    if start := re.match("|".join(SPLITS), parse_text(value, "split").lower()):
        return SPLITS[start[0]]
    raise InputError(
        f"the split is {quote(value)}, not train, dev or test; "
        "if the column 'split' means something else, rename it"
    )


def _panel_reader(
    path: Path, rows: Sequence[PostRow], patterns: list[str]
) -> tuple[Callable[[Mapping[str, object]], Panel], exist.Task | None]:
    """How this file's rows give their votes."""
    task: exist.Task | None
    with at(rows[0].place):
        if exist.is_json(path):
            task = exist.find_task(rows[0].cells, patterns)
            return task.panel, task
        names = _label_columns(
            dict.fromkeys(n for row in rows for n in row.cells), patterns or ["label"]
        )
    if len(names) > 1:
        return lambda cells: _flagged(cells, names), None
    name, lists = names[0], {}
    for row in rows:
        with at(row.place):
            if items := parse_list(row.cells.get(name), bare_words=True):
                lists[row.place] = [flattened(i) if isinstance(i, list) else i for i in items]
    if task := exist.task_in_table(name, list(lists.values())):
        return task.panel, task
    by_annotator = _are_votes(lists)

    def panel(cells: Mapping[str, object]) -> Panel:
        items = parse_list(cells.get(name), bare_words=True) if by_annotator else None
        votes = map(labels_in, [cells.get(name)] if items is None else items)
        return [vote for vote in votes if vote is not None]

    return panel, None


def _are_votes(lists: Mapping[str, list[object]]) -> bool:
    """Whether a column's lists, by place, hold a vote of each annotator or the labels of one.

    One vote names no label twice, and a panel mostly does.
    """
    if any(isinstance(item, list) for items in lists.values() for item in items):
        return True
    longer = {place: list(map(str, items)) for place, items in lists.items() if len(items) > 1}
    even = len(set(map(len, lists.values()))) == 1
    if even and longer and _are_vectors(list(longer.values())):
        place, items = next(iter(longer.items()))
        raise InputError(
            f"{place}: the label is a vector, {quote(', '.join(items))}, "
            "which could be one-hot, shares or votes. Give the label's name, a column of 0 and 1 "
            "for each label, or a list for each annotator's vote, like [[0], [1], [1]]"
        )
    repeating = [place for place, items in longer.items() if len(set(items)) < len(items)]
    if repeating and not even and 2 * len(repeating) <= len(longer):
        raise InputError(
            f"{repeating[0]}: this list repeats a label, as votes do, but most lists do not. "
            "Name each label once, or give a list for each annotator's vote, like [['a'], ['a']]"
        )
    return bool(repeating)


def _are_vectors(lists: Sequence[Sequence[str]]) -> bool:
    """Of flags, shares or counts, with a place for each label."""
    rows = [[parse_number(item) for item in items] for items in lists]
    flags = {item.lower() for items in lists for item in items} <= {"true", "false"}
    counts = (
        len(rows) > 2 and len({sum(row) for row in rows}) == 1 and any(0 in row for row in rows)
    )
    return flags or counts or all(0 <= number <= 1 for row in rows for number in row)


def _label_columns(present: Collection[str], patterns: Sequence[str]) -> list[str]:
    """The columns that are named, where * stands for anything."""
    found: list[str] = []
    for pattern in patterns:
        wanted = pattern.strip().lower().replace("[", "[[]")
        if not (names := [name for name in present if fnmatchcase(name.strip().lower(), wanted)]):
            raise InputError(f"no column named '{pattern}' (found: {some(present, 12)})")
        found += names
    return list(dict.fromkeys(found))


def _flagged(cells: Mapping[str, object], names: Sequence[str]) -> Panel:
    """One vote, of columns that each say whether their own label holds."""
    flags = {name: parse_flag(cells.get(name), f"column '{name}'") for name in names}
    if all(flag is None for flag in flags.values()):
        return []
    return [[name.strip() for name, flag in flags.items() if flag]]


def labels_in(cell: object) -> list[str] | None:
    """One vote: a label, `a|b`, or a list. None if nothing is said."""
    if (items := parse_list(cell, bare_words=True)) is not None:
        return list(filter(None, (parse_text(item, "label") for item in items)))
    text = parse_text(cell, "label")
    if is_missing(text) and text.lower() != "none":
        return None
    if text.startswith("[") and (opens_list(text) or "]" not in text):
        raise InputError(f"the label, {quote(text)}, is a list that is broken or cut short")
    names = [part.strip() for part in text.split("|") if part.strip()]
    if len(set(names)) < len(names):
        raise InputError(
            f"the label, {quote(text)}, repeats a name, as votes do, but | joins the labels of one "
            "vote. Write votes as a list, like ['a', 'a', 'b']"
        )
    return names


def folded(label: str) -> str:
    """What stays the same when a spreadsheet or a typist spells a label anew."""
    plain = unicodedata.normalize("NFKC", label).casefold().replace("\N{MINUS SIGN}", "-")
    return whole(" ".join(plain.split()).lstrip("'").removesuffix("."))


class Labels:
    def __init__(self, names: Iterable[str]) -> None:
        self.names = tuple(names)
        self._spelt = {folded(name): name for name in self.names}

    def named(self, label: str) -> str:
        if (name := self._spelt.get(folded(label))) is None:
            raise InputError(f"unknown label {quote(label)}; the labels are {some(self.names, 12)}")
        return name

    def column(self, label: str) -> int:
        return self.names.index(self.named(label))
