"""The EXIST lab's JSON: posts with each annotator's vote, and the rules of its three tasks."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from erisk_bot.formats.files import format_of, read_json
from erisk_bot.formats.tables import Row
from erisk_bot.formats.values import flattened, parse_list, quote
from erisk_runs.classifiers.votes import Votes
from erisk_runs.support.errors import InputError, some

ID, IMAGE = "id_EXIST", "path_memes"

_TASK_KEY = re.compile(r"labels_task(\d_)?([1-6])", re.IGNORECASE)
_CATEGORIES = (
    "IDEOLOGICAL-INEQUALITY",
    "MISOGYNY-NON-SEXUAL-VIOLENCE",
    "OBJECTIFICATION",
    "SEXUAL-VIOLENCE",
    "STEREOTYPING-DOMINANCE",
)
_LABELS = (("YES",), ("DIRECT", "JUDGEMENTAL", "REPORTED"), _CATEGORIES)


class Task(NamedTuple):
    key: str
    kind: int  # 0 is whether a post is sexist, 1 its intention, and 2 its categories

    @property
    def labels(self) -> tuple[str, ...]:
        return ("NO", *_LABELS[self.kind])

    def panel(self, cells: Mapping[str, object]) -> list[list[str]]:
        """Each annotator's labels."""
        if not (cell := cells.get(self.key, "")) and self.key in cells:
            return []
        if (votes := parse_list(cell, bare_words=True)) is None:
            raise InputError(f"'{self.key}' should be a list with each annotator's vote")
        lists = (flattened(vote) for vote in votes if vote is not None)
        panel = [[str(name).strip().upper() for name in vote] for vote in lists]
        if self.kind < 2 and any(len(vote) > 1 for vote in panel):
            raise InputError(f"a vote in '{self.key}' has several labels; this task takes one")
        return [
            ["NO" if name == "-" else name for name in vote]
            for vote in panel
            if vote and "UNKNOWN" not in vote
        ]

    def ruled(self, votes: Votes) -> Votes:
        parents = {name: "YES" for name in votes.labels if name not in {"NO", "YES"}}
        return replace(votes, several=self.kind == 2, quorum=4 - self.kind, parents=parents)


def is_json(path: Path) -> bool:
    return format_of(path) == ".json"


def read_entries(path: Path) -> Iterator[tuple[str, Row]]:
    """Each post with its place for messages, and with its words under `text`."""
    document = read_json(path)
    if not isinstance(document, dict):
        raise InputError(
            f"{path}: expected EXIST's JSON, an object of posts by their ids; "
            "a table of your own goes in a .csv, .jsonl or .parquet file"
        )
    for key, entry in document.items():
        place = f"{path}, post {quote(key)}"
        if not isinstance(entry, dict) or not entry.keys() & {"tweet", "text"}:
            raise InputError(f"{place}: expected an object with a 'tweet' or a 'text'")
        cells = {"text" if name == "tweet" else name: value for name, value in entry.items()}
        meme = {IMAGE: entry["meme"]} if "meme" in entry else {}
        yield place, {ID: key} | meme | cells


def find_task(cells: Mapping[str, object], wanted: list[str]) -> Task:
    """The task that is named as `labels_task1_2`, `task1_2` or `1.2`, or else the first."""
    if not (tasks := list(filter(None, map(_task_of, sorted(cells))))):
        raise InputError("it has no 'labels_task' key; EXIST's test files can only be labelled")
    for task in tasks:
        if not wanted or [re.findall(r"\d", name) for name in wanted] == [
            re.findall(r"\d", task.key)
        ]:
            return task
    keys = some(task.key for task in tasks)
    raise InputError(f"it has no task '{some(wanted)}'; choose one of {keys} with --label")


def task_in_table(column: str, lists: Sequence[list[object]]) -> Task | None:
    """The task, if a table's column has both its name and its votes."""
    if not (lists and (task := _task_of(column))):
        return None
    names = {str(name).strip().upper() for votes in lists for name in flattened(votes) if name}
    return task if names <= {*task.labels, "-", "UNKNOWN"} else None


def _task_of(key: str) -> Task | None:
    found = _TASK_KEY.fullmatch(key.strip())
    return Task(key, (int(found[2]) - 1) % 3) if found else None
