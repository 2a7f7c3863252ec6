"""The one interface of classifiers, what they learn from, and the folder that stores one."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    SerializerFunctionWrapHandler,
    model_serializer,
)

from erisk_runs.support.arrays import Bools, Floats, Ints
from erisk_runs.support.errors import InputError
from erisk_runs.support.settings import held_by, kind_of

HELD_OUT = 0.1
FORMAT = 1
RECORD = "classifier.json"


@dataclass(frozen=True, slots=True)
class Post:
    text: str = field(repr=False)
    image: Path | None = None


@dataclass(frozen=True)
class Targets:
    """Each label's share of each post's votes: 0 or 1 if labels are hard.

    A row sums to 1, unless a post may have several labels at once.
    """

    labels: Sequence[str]
    shares: Floats  # posts x labels
    multi_label: bool = False

    @classmethod
    def hard(cls, labels: Sequence[str], columns: Sequence[int] | Ints | Bools) -> Targets:
        """One label for each post, given by its place in `labels`."""
        return cls(labels, np.eye(len(labels))[np.asarray(columns, dtype=int)])

    def take(self, rows: Ints | Bools) -> Targets:
        return replace(self, shares=self.shares[rows])

    def hardened(self) -> Targets:
        """The label with most votes, or in a multi-label task each with more than half."""
        if self.multi_label:
            return replace(self, shares=(self.shares > 0.5).astype(float))
        return self.hard(self.labels, self.shares.argmax(axis=1))


class Examples(NamedTuple):
    """The arguments of `fit`, so that a classifier hands them on with `member.fit(*examples)`."""

    posts: Sequence[Post]
    targets: Targets
    held_out: Bools  # posts that are not learned from, but decide when to stop
    seed: int


def hold_out(targets: Targets, seed: int, share: float = HELD_OUT) -> Bools:
    """A random `share` of each label's posts, rounded down so that every label is learned from."""
    random = np.random.default_rng(seed)
    leading = targets.shares.argmax(axis=1)
    held = np.zeros(len(leading), dtype=bool)
    for label in np.unique(leading):
        rows = np.flatnonzero(leading == label)
        held[random.choice(rows, int(share * len(rows)), replace=False)] = True
    return held


class Classifier(BaseModel):
    """Its fields are its settings. One that is a list of classifiers holds its members.

    A kind implements `learn`, `predict`, `vectors`, `write` and `read`. It fits its own members,
    except those that came `fitted` from a folder; they are saved and loaded for it.
    """

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    _labels: tuple[str, ...] = ()
    _multi_label: bool = False

    @property
    def kind(self) -> str:
        return kind_of(self)

    @property
    def labels(self) -> tuple[str, ...]:
        """The columns of `predict`."""
        return self._labels

    @property
    def multi_label(self) -> bool:
        return self._multi_label

    @property
    def fitted(self) -> bool:
        return bool(self._labels)

    @property
    def members(self) -> list[Classifier]:
        return held_by(self, Classifier)

    @property
    def tolerance(self) -> float:
        """How far a probability may move when posts are batched differently."""
        return max([1e-4, *(member.tolerance for member in self.members)])

    @property
    def slow(self) -> bool:
        """Whether predicting takes far longer than reading a cache."""
        return any(member.slow for member in self.members)

    def fit(
        self, posts: Sequence[Post], targets: Targets, held_out: Bools | None = None, seed: int = 0
    ) -> None:
        """Learn afresh. Without `held_out`, a tenth of the posts decide when to stop."""
        held_out = hold_out(targets, seed) if held_out is None else held_out
        if held_out.all():
            raise InputError("there is no post to learn from")
        self._labels, self._multi_label = tuple(targets.labels), targets.multi_label
        self.learn(Examples(posts, targets, held_out, seed))

    def learn(self, examples: Examples) -> None:
        raise NotImplementedError

    def predict(self, posts: Sequence[Post]) -> Floats:
        """Probabilities, as posts x labels. A row sums to 1 unless `multi_label`."""
        raise NotImplementedError

    def vectors(self, posts: Sequence[Post]) -> Floats:
        """The layer before the head, a row for each post. Without one, the probabilities."""
        return self.predict(posts)

    def predict_with_vectors(self, posts: Sequence[Post]) -> tuple[Floats, Floats]:
        return self.predict(posts), self.vectors(posts)

    def write(self, folder: Path) -> None:
        """Write what `learn` learned, apart from the members."""

    def read(self, folder: Path) -> None:
        """Read back what `write` wrote. The labels and members are loaded already."""

    def save(self, folder: Path) -> None:
        """Fill a folder for `load_classifier`. The record comes last, and marks it as whole."""
        folder.mkdir(parents=True, exist_ok=True)
        for number, member in enumerate(self.members):
            member.save(folder / f"member-{number}")
        self.write(folder)
        record = {"format": FORMAT, "settings": self.model_dump(mode="json")}
        record |= {"labels": self.labels, "multi_label": self.multi_label}
        (folder / RECORD).write_bytes(json.dumps(record, indent=1).encode())

    def load(self, folder: Path) -> None:
        record = stored_record(folder)
        self._labels, self._multi_label = tuple(record["labels"]), record["multi_label"]
        for number, member in enumerate(self.members):
            member.load(folder / f"member-{number}")
        self.read(folder)

    @model_serializer(mode="wrap")
    def _as_table(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        settings = {name: value for name, value in dump(self).items() if value is not None}
        return {"kind": self.kind, **settings}


def stored_record(folder: Path) -> dict[str, Any]:
    if not (folder / RECORD).is_file():
        raise InputError(f"{folder} holds no trained classifier: it lacks {RECORD}")
    record: dict[str, Any] = json.loads((folder / RECORD).read_bytes())
    if record["format"] > FORMAT:
        raise InputError(f"{folder}: a newer erisk-bot made this classifier; upgrade to read it")
    return record
