"""Any estimator with scikit-learn's interface, learning from other stages' outputs."""

import pickle
from collections.abc import Callable
from inspect import signature
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np
from pydantic import ConfigDict, Field, PositiveInt, ValidationInfo, model_validator
from sklearn.preprocessing import StandardScaler

from erisk_runs.core.folds import PREFIXES, Fold, Training
from erisk_runs.core.output import Gives, Output
from erisk_runs.core.recovery import FAILURES, in_full
from erisk_runs.core.stage import Batch, Scorer, Stage
from erisk_runs.own.code import Code
from erisk_runs.own.imports import module_files
from erisk_runs.own.instance import PICKLE, require_picklable, unpickled
from erisk_runs.own.values import plain
from erisk_runs.support.arrays import Bools, Floats, Ints, Matrix, is_dense, joined
from erisk_runs.support.errors import InputError, suggest
from erisk_runs.support.settings import beside_runs_file

ROWS_AT_ONCE = 8192


class Estimating(Stage):
    """Its score is the estimator's probability of risk, or its decision function without one.

    Settings that are not ours are the estimator's.
    """

    model_config = ConfigDict(extra="allow")
    gives = Gives.SCORES

    estimator: str = "sklearn.linear_model.LogisticRegression"  # or FILE.py:NAME
    scale: bool = False  # bring each feature to a spread of 1
    prefixes: list[PositiveInt] | None = None  # the lengths at which histories are learned from
    _checked: bool = False
    _code: Code | None = None
    _fitted: tuple[Any, Any]  # a scaler or None, and the estimator

    @model_validator(mode="after")
    def _has_its_estimator(self, info: ValidationInfo) -> Self:
        if self._checked:  # pydantic checks a stage again whenever another one draws on it
            return self
        place, _, name = self.estimator.rpartition(":" if ":" in self.estimator else ".")
        folder, self._checked = beside_runs_file("", info), True
        if place.endswith(".py") or module_files((folder / place).name, (folder / place).parent):
            self._code = Code.find(f"{place}:{name}", folder)
        try:
            known = self._class().get_params()
        except (ImportError, AttributeError, TypeError, ValueError) as error:
            raise InputError(
                f"'{self.estimator}' is no estimator that can be made: {error}"
            ) from None
        if any(p.kind is p.VAR_KEYWORD for p in signature(self._class).parameters.values()):
            return self  # such as LightGBM's, which take more than they list
        for name in self._options.keys() - known.keys():
            raise InputError(
                f"unknown key '{name}'; {suggest(name, [*known, *type(self).model_fields])}"
            )
        return self

    def step(self, batch: Batch) -> Output:
        return Output(self._scores(joined([self._features(given) for given in batch.inputs])))

    @property
    def needs_training(self) -> bool:
        return True

    def fit(self, training: Training) -> Output:
        length = training.position + 1
        ends = np.isin(length, self.prefixes or PREFIXES) | (
            length == training.lengths[training.owner]
        )

        def learn(rows: Ints, fold: int | None) -> Callable[[Ints], Matrix]:
            outputs = [source.output_for(training, fold) for source in self.inputs]

            def features(rows: Ints) -> Matrix:
                return joined([self._features(output.take(rows)) for output in outputs])

            rows = rows[ends[rows]]
            self._learn(features(rows), training.positive[training.owner[rows]], training.seed)
            return features

        def attempt(fold: Fold) -> Output:
            features = learn(fold.seen, fold.number)
            if training.to_store and not fold.number:
                require_picklable(self._fitted, lambda e: InputError(f"it cannot be stored ({e})"))
            parts = np.split(fold.held, range(ROWS_AT_ONCE, len(fold.held), ROWS_AT_ONCE))
            return Output(np.concatenate([self._scores(features(part)) for part in parts]))

        try:
            held_out = training.held_out(attempt)
            learn(training.rows, None)
        except FAILURES as error:
            raise InputError(f"{self.estimator} failed to fit: {in_full(error)}") from None
        return held_out

    def unfitted_copy(self) -> Self:
        return self.model_copy()

    def save(self, folder: Path) -> None:
        (folder / PICKLE).write_bytes(pickle.dumps(self._fitted))

    def load(self, folder: Path) -> None:
        self._fitted = unpickled(folder, self._code)

    def settings(self, locate: Callable[[Path], str]) -> dict[str, Any]:
        ours = {name: getattr(self, name) for name in type(self).model_fields}
        ours["estimator"] = self._code.reference(locate) if self._code else self.estimator
        theirs = {name: _spelt(value) for name, value in self._options.items()}
        return {"kind": self.kind, **ours, **theirs}

    def sources(self) -> list[Path]:
        return self._code.sources if self._code else []

    @property
    def loaded_sources(self) -> str:
        return self._code.digest if self._code else ""

    @property
    def _class(self) -> Any:
        return self._code.target if self._code else resolve_name(self.estimator)

    @property
    def _options(self) -> dict[str, Any]:
        return {name: _meant(value) for name, value in plain(self.model_extra).items()}

    def _features(self, output: Output) -> Matrix:
        return output.features

    def _learn(self, features: Matrix, labels: Bools, seed: int) -> None:
        seeded = {"random_state": seed} if "random_state" in self._class().get_params() else {}
        estimator = self._class(**seeded | self._options)
        scaler = StandardScaler(with_mean=is_dense(features)).fit(features) if self.scale else None
        estimator.fit(scaler.transform(features) if scaler else features, labels.astype(int))
        self._fitted = scaler, estimator

    def _scores(self, features: Matrix) -> Floats:
        scaler, estimator = self._fitted
        features = scaler.transform(features) if scaler else features
        if hasattr(estimator, "predict_proba"):
            return np.asarray(estimator.predict_proba(features)[:, 1], np.float64)
        decide = getattr(estimator, "decision_function", None) or estimator.predict
        return np.asarray(decide(features), np.float64)


def _meant(setting: Any) -> Any:
    """TOML has no None, and no numbers as keys, which `class_weight` needs."""
    if isinstance(setting, dict):
        return {int(key) if str(key).isdecimal() else key: item for key, item in setting.items()}
    return None if setting == "None" else setting


def _spelt(setting: Any) -> Any:
    if isinstance(setting, dict):
        return {str(key): item for key, item in setting.items()}
    return "None" if setting is None else setting


class Learner(Estimating):
    """From the scores and vectors of any stages, side by side."""

    features: list[Stage] = Field(min_length=1)


class Stack(Estimating):
    """From the scores of some scorers."""

    scorers: list[Scorer] = Field(min_length=1)
    scale: bool = True

    def _features(self, output: Output) -> Matrix:
        return output.scores
