"""A team's function or class as a scorer."""

import copy
import inspect
import pickle
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np

from erisk_runs.cache import CachedScorer
from erisk_runs.digests import digest_of, files_in
from erisk_runs.errors import InputError
from erisk_runs.own.code import Call, Code, place_of
from erisk_runs.own.values import freeze, numbers, plain, thaw
from erisk_runs.progress import track
from erisk_runs.recovery import describe
from erisk_runs.stage import Batch, Output, Step
from erisk_runs.training import Training
from erisk_runs.validation import validated
from erisk_runs.writing import User

_PICKLE = "model.pickle"


class _Unpickler(pickle.Unpickler):
    """Finds the classes of a script that trained itself, now that it is not `__main__`."""

    def __init__(self, file: BinaryIO, script: str) -> None:
        super().__init__(file)
        self.script = script

    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(self.script if module == "__main__" else module, name)


class OwnScorer(CachedScorer):
    """Calls `score(writings)`. A class may also have `fit(users)`, `save` and `load`."""

    options: dict[str, Any]
    _code: Code
    _instance: Any
    _call: Call
    _learned: str | None = None  # a digest of what was loaded

    @classmethod
    def build(cls, reference: Any, settings: dict[str, Any], folder: Path) -> OwnScorer:
        ours = {name: settings.pop(name) for name in CachedScorer.model_fields if name in settings}
        settings = plain(settings)
        scorer = validated(cls, ours | {"options": settings}, folder)
        scorer._code = Code.find(reference, folder, scorer.declared)
        scorer._use(scorer._code.create(settings))
        if scorer.needs_training:
            Call(scorer._instance.fit, "users", (), {})
            if hasattr(scorer._instance, "save") != hasattr(scorer._instance, "load"):
                place = place_of(scorer._code.target)
                raise InputError(
                    f"{place} must have both save(folder) and load(folder), or neither"
                )
        return scorer

    def anew(self) -> Self:
        twin = self.model_copy()
        twin._use(self._code.create(self.options))
        return twin

    @property
    def kind(self) -> str:
        return self._code.reference(lambda path: path.name)

    def settings(self, locate: Callable[[Path], str]) -> dict[str, Any]:
        ours = {
            n: getattr(self, n) for n in CachedScorer.model_fields if n in self.model_fields_set
        }
        return {"kind": self._code.reference(locate), **ours, **self.options}

    @property
    def stateful(self) -> bool:
        return "states" in self._call.wants

    @property
    def reads_histories(self) -> bool:
        return "histories" in self._call.wants

    @property
    def needs_training(self) -> bool:
        return hasattr(self._instance, "fit")

    @property
    def tolerance(self) -> float:
        return float(getattr(self._instance, "tolerance", super().tolerance))

    def sources(self) -> list[Path]:
        return [*self._code.sources, *super().sources()]

    def version(self) -> str | None:
        """None while the output rests on something unseen: a fresh fit, or live Python objects."""
        if self._code.digest is None or (self.needs_training and not self._learned):
            return None
        return self._code.digest + (self._learned or "")

    def score(self, batch: Batch) -> Step:
        states, count = thaw(batch.states) if self.stateful else [], len(batch.writings)
        histories = [list(history) for history in batch.histories]
        returned = self._call(list(batch.writings), states=states, histories=histories)
        scores = numbers(returned, count, "scores")
        return Step(scores, freeze(states, count) if self.stateful else ())

    def fit(self, training: Training) -> Output:
        if not self.needs_training:
            return super().fit(training)
        scores, blank = np.empty(len(training.writings)), self._instance
        for fitted, held in track(list(training.splits()), self.kind):
            self._fit(blank, [training.users[user] for user in np.unique(training.owner[fitted])])
            scores[held] = training.play(self, held)
        self._fit(blank, training.users)
        return scores

    def check_storable(self) -> None:
        self._code.check_findable()

    def save(self, folder: Path) -> None:
        if not self.needs_training:
            return
        try:
            if hasattr(self._instance, "save"):
                self._instance.save(folder)
            else:
                with self._code.in_place():
                    (folder / _PICKLE).write_bytes(pickle.dumps(self._instance))
        except Exception as error:
            raise InputError(
                f"{place_of(self._code.target)} cannot be stored ({error}); "
                "give it the methods save(folder) and load(folder)"
            ) from None

    def load(self, folder: Path) -> None:
        if not self.needs_training:
            return
        if hasattr(self._instance, "load"):
            loaded = self._instance.load(folder)
            if isinstance(loaded, type(self._instance)):  # from a classmethod
                self._use(loaded)
        else:
            with (folder / _PICKLE).open("rb") as file, self._code.in_place():
                self._use(_Unpickler(file, type(self._instance).__module__).load())
        self._learned = digest_of(files_in(folder))
        self.forget_version()

    def _fit(self, blank: Any, users: Sequence[User]) -> None:
        """Fit a new instance, so that no fold sees what another learned."""
        fresh = inspect.isclass(self._code.target)
        self._use(self._code.create(self.options) if fresh else copy.deepcopy(blank))
        self._learned = None
        self.forget_version()
        try:
            Call(self._instance.fit, "users", (), {})(list(users))
        except Exception as error:
            raise InputError(f"{self.kind} failed to fit: {describe(error)}: {error}") from None

    def _use(self, instance: Any) -> None:
        self._instance = instance
        offered = ("states", "histories")
        self._call = Call.of(self._code, instance, "score", "writings", offered, self.options)
