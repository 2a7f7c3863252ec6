"""The adapter that makes one column of a classifier's matrix a scorer."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, SerializeAsAny, ValidationInfo, field_validator

from erisk_runs.classifiers import Classifier, Post, build_classifier
from erisk_runs.classifiers.base import Targets, hold_out
from erisk_runs.classifiers.kinds import KINDS
from erisk_runs.core.cached import CachedStage
from erisk_runs.core.folds import Fold, Training
from erisk_runs.core.output import Gives, Output
from erisk_runs.core.stage import Batch
from erisk_runs.support.arrays import Bools, Ints, Matrix
from erisk_runs.support.errors import InputError, suggest
from erisk_runs.support.files import digest_of, files_in
from erisk_runs.support.settings import beside_runs_file

LABELS = ("control", "at risk")
HELD_OUT_USERS = 0.2


def by_author(training: Training, rows: Ints) -> tuple[Targets, Bools]:
    """The targets of some rows, and those among them whose authors decide when to stop."""
    users, author = np.unique(training.owner[rows], return_inverse=True)
    targets = Targets.hard(LABELS, training.positive[users])
    return targets.take(author), hold_out(targets, training.seed, HELD_OUT_USERS)[author]


def at_most(training: Training, rows: Ints, most: int) -> Ints:
    """The rows, with a random `most` of them for a user who has more."""
    turn = np.lexsort(
        [np.random.default_rng(training.seed).random(len(rows)), training.owner[rows]]
    )
    return np.sort(rows[turn[training.position[rows] < most]])


class Classify(CachedStage):
    """The probability of a stored classifier's `label`, or that a writing's author is at risk.

    A classifier given by its settings learns the second from the training users' writings.
    """

    classifier: Path | SerializeAsAny[Classifier]
    label: str | None = None
    per_user: int = Field(200, ge=1)  # the most writings to learn from
    vectors: bool = False  # also give the layer before the head
    batch: int = Field(1024, ge=1)
    _ready: Classifier
    _by_fold: dict[int, Classifier]
    _digest: str | None = None  # of the files that were loaded

    @field_validator("classifier", mode="before")
    @classmethod
    def _folder_or_settings(cls, spec: Any, info: ValidationInfo) -> Path | Classifier:
        if isinstance(spec, Path) or (isinstance(spec, str) and spec not in KINDS):
            return beside_runs_file(spec, info).resolve()
        return build_classifier(spec, beside_runs_file("", info))

    def model_post_init(self, _context: Any) -> None:
        self._ready, self._by_fold = build_classifier(self.classifier), {}
        labels = LABELS[1:] if self.needs_training else self._ready.labels
        if self.label not in labels and (self.label or len(labels) > 1):
            cause = f"has no label '{self.label}'" if self.label else "needs the 'label' to score"
            raise InputError(f"the classifier {cause}; {suggest(self.label or '', labels)}")
        self._digest = None if self.needs_training else digest_of(self.sources())

    def settings(self, locate: Callable[[Path], str]) -> dict[str, Any]:
        """With the classifier as a table, so that its paths are spelt like any other."""
        table: Any = self.classifier
        if isinstance(table, Classifier):
            table = table.model_dump()
        elif locate(table) in KINDS:  # a folder that would be read back as an untrained kind
            table = f"./{locate(table)}"
        return super().settings(locate) | {"classifier": table}

    @property
    def needs_training(self) -> bool:
        return isinstance(self.classifier, Classifier)

    @property
    def tolerance(self) -> float:
        return self._ready.tolerance * (10 if self.vectors else 1)

    @property
    def cached_by_default(self) -> bool:
        return self._ready.slow

    @property
    def loaded_sources(self) -> str:
        return "" if self.needs_training else self._digest or ""

    def require(self, wanted: Gives) -> None:
        if wanted is Gives.VECTORS and not self.vectors:
            raise ValueError("needs vectors, which 'classify' gives only with `vectors = true`")
        if wanted is not Gives.VECTORS:
            super().require(wanted)

    def sources(self) -> list[Path]:
        return [*files_in(self.classifier), *super().sources()]

    def version(self) -> str | None:
        return self._digest

    def compute(self, batch: Batch) -> Output:
        return self._output(self._ready, [Post(w.content) for w in batch.writings])

    def fit(self, training: Training) -> Output:
        posts = np.array([Post(writing.content) for writing in training.writings])

        def attempt(fold: Fold) -> Output:
            classifier = self._learn(training, posts, fold.seen)
            if self.vectors:
                self._by_fold[fold.number] = classifier
            return self._output(classifier, posts[fold.held].tolist())

        held_out = training.held_out(attempt)
        self._use(self._learn(training, posts, training.rows), None)
        return held_out

    @property
    def learns_a_space(self) -> bool:
        return self.vectors and self.needs_training

    def vectors_for(self, training: Training, fold: int | None) -> Matrix:
        if not self.learns_a_space:
            return super().vectors_for(training, fold)
        classifier = self._ready if fold is None else self._by_fold[fold]
        writings = training.read_by(self.history_as_read).writings
        return classifier.vectors([Post(writing.content) for writing in writings])

    def save(self, folder: Path) -> None:
        if self.needs_training:
            self._ready.save(folder)

    def load(self, folder: Path) -> None:
        if self.needs_training:
            self._use(build_classifier(folder), digest_of(files_in(folder)))

    def _learn(self, training: Training, posts: Any, rows: Ints) -> Classifier:
        classifier = build_classifier(self.classifier).model_copy(deep=True)
        rows = at_most(training, rows, self.per_user)
        classifier.fit(posts[rows].tolist(), *by_author(training, rows), training.seed)
        return classifier

    def _use(self, classifier: Classifier, digest: str | None) -> None:
        self._ready, self._digest = classifier, digest
        self.forget_version()

    def _output(self, classifier: Classifier, posts: list[Post]) -> Output:
        column = classifier.labels.index(self.label) if self.label else -1
        if not self.vectors:
            return Output(classifier.predict(posts)[:, column])
        probabilities, vectors = classifier.predict_with_vectors(posts)
        return Output(probabilities[:, column], vectors)
