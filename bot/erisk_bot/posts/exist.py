"""The EXIST lab's JSON: posts with each annotator's vote, and the rules of its three tasks."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from erisk_bot.formats.files import open_binary, reading
from erisk_bot.formats.tables import Row
from erisk_bot.formats.values import quote
from erisk_bot.posts.columns import Columns
from erisk_runs.errors import InputError, some
from erisk_runs.posts.votes import Votes

COLUMNS = Columns(image="path_memes", id=["id_EXIST"])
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
        if not isinstance(votes := cells.get(self.key), list):
            raise InputError(f"'{self.key}' should be a list with each annotator's vote")
        lists = (vote if isinstance(vote, list) else [vote] for vote in votes)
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
    return path.suffix.lower() == ".json"


def read_json(path: Path) -> Any:
    with reading(path), open_binary(path) as stream:
        return json.load(stream, strict=False)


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
        meme = {COLUMNS.image: entry["meme"]} if "meme" in entry else {}
        yield place, {"id_EXIST": key} | meme | cells


def find_task(cells: Mapping[str, object], wanted: list[str]) -> Task:
    """The task that is named as `labels_task1_2`, `task1_2` or `1.2`, or else the first."""
    keys = [key for key in cells if re.fullmatch(r"labels_task(\d_)?[1-6]", key)]
    if not keys:
        raise InputError("it has no 'labels_task' key; EXIST's test files can only be labelled")
    for key in sorted(keys):
        if not wanted or [re.findall(r"\d", name) for name in wanted] == [re.findall(r"\d", key)]:
            return Task(key, (int(key[-1]) - 1) % 3)
    raise InputError(f"it has no task '{some(wanted)}'; choose one of {some(keys)} with --label")
