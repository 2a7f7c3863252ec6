"""The adapter that makes one column of a classifier's matrix a scorer."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, ValidationInfo, field_validator

from erisk_runs.cache import CachedScorer
from erisk_runs.classifiers import KINDS, AnyClassifier, Classifier, Post, build_classifier
from erisk_runs.digests import digest_of, files_in
from erisk_runs.errors import InputError, suggest
from erisk_runs.networks.authors import LABELS, at_most, by_author
from erisk_runs.stage import Batch, Floats, Ints, Output, Step
from erisk_runs.training import Training
from erisk_runs.validation import beside_runs_file


class Classify(CachedScorer):
    """The probability of a stored classifier's `label`, or that a writing's author is at risk.

    A classifier given by its settings learns the second from the training users' writings.
    """

    classifier: Path | AnyClassifier
    label: str | None = None
    per_user: int = Field(200, ge=1)  # the most writings to learn from
    vectors: bool = False  # follow the score with the layer before the head, for `history-rnn`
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

    def sources(self) -> list[Path]:
        return [*files_in(self.classifier), *super().sources()]

    def version(self) -> str | None:
        return self._digest

    def score(self, batch: Batch) -> Step:
        return Step(self._output(self._ready, [Post(w.content) for w in batch.writings]))

    def fit(self, training: Training) -> Output:
        if not self.needs_training:
            return super().fit(training)
        posts = np.array([Post(writing.content) for writing in training.writings])
        outputs, played = [], []
        for seen, held in training.splits():
            classifier = self._learn(training, posts, seen)
            outputs.append(self._output(classifier, posts[held].tolist()))
            played.append(held)
            if self.vectors:
                self._by_fold[int(training.fold[training.owner[held[0]]])] = classifier
        self._use(self._learn(training, posts, np.arange(len(posts))), None)
        return np.concatenate(outputs)[np.argsort(np.concatenate(played))]

    def vectors_for(self, training: Training, fold: int | None) -> Floats:
        """Every writing's vector, by the classifier that never met a fold, or by the final one.

        The held-out output cannot serve: each fold's classifier has a space of its own.
        """
        output = training.output(self)
        if not self.needs_training:
            return np.asarray(output[:, 1:])
        classifier = self._ready if fold is None else self._by_fold[fold]
        return classifier.vectors([Post(writing.content) for writing in training.writings])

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

    def _output(self, classifier: Classifier, posts: list[Post]) -> Floats:
        column = classifier.labels.index(self.label) if self.label else -1
        if not self.vectors:
            return classifier.predict(posts)[:, column]
        probabilities, vectors = classifier.predict_with_vectors(posts)
        return np.column_stack([probabilities[:, column], vectors])
