"""What a team's scorers and policies share: an instance of their code, to fit, store and load."""

import pickle
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from erisk_runs.core.folds import Fold, Training
from erisk_runs.core.recovery import FAILURES, in_full
from erisk_runs.core.stage import Stage
from erisk_runs.core.writing import User
from erisk_runs.own.code import Call, Code, place_of
from erisk_runs.own.imports import file_of
from erisk_runs.support.errors import InputError

PICKLE = "model.pickle"


class Instance(Stage):
    """`options` are the team's own settings. A class with `fit` may have `save` and `load` too."""

    options: dict[str, Any]
    _code: Code
    _instance: Any
    _call: Call

    def _use(self, instance: Any) -> None:
        """Take this instance, and find the method to call."""
        raise NotImplementedError

    @property
    def _has_fit(self) -> bool:
        return self._code.learns(self._instance)

    @property
    def fitted_elsewhere(self) -> bool:
        owner = getattr(self._instance, "__self__", self._instance)  # of a bound method
        return hasattr(owner, "fit") and not self._has_fit

    def _begin(self, code: Code, offered_to_fit: Sequence[str]) -> None:
        self._code = code
        self._use(code.create(self.options))
        if self._has_fit:
            Call(self._instance.fit, "users", offered_to_fit, {})
            if hasattr(self._instance, "save") != hasattr(self._instance, "load"):
                place = place_of(type(self._instance))
                raise InputError(
                    f"{place} must have both save(folder) and load(folder), or neither"
                )

    def _fit_new(self, users: Sequence[User], offered: Mapping[str, Any]) -> None:
        """A new instance, so that no fold sees what another learned."""
        self._use(self._code.create(self.options))
        try:
            Call(self._instance.fit, "users", offered, {})(list(users), **offered)
        except FAILURES as error:
            raise InputError(f"{self.kind} failed to fit: {in_full(error)}") from None

    def _try_storing(self, training: Training, fold: Fold) -> None:
        """After the first fit, and not after all of them."""
        if training.to_store and not fold.number and not hasattr(self._instance, "save"):
            require_picklable(self._instance, self._cannot_store)

    def _cannot_store(self, error: Exception) -> InputError:
        return InputError(
            f"{place_of(type(self._instance))} cannot be stored ({error}); "
            "give it the methods save(folder) and load(folder)"
        )

    def check_storable(self) -> None:
        self._code.check_findable()

    def save(self, folder: Path) -> None:
        if not self._has_fit:
            return
        try:
            if hasattr(self._instance, "save"):
                self._instance.save(folder)
            else:
                (folder / PICKLE).write_bytes(pickle.dumps(self._instance))
        except OSError:
            raise
        except Exception as error:
            raise self._cannot_store(error) from None

    def load(self, folder: Path) -> None:
        if not self._has_fit:
            return
        if module := self._code.module:  # this is its name in the pickles of some stored models
            sys.modules[f"erisk_own_{file_of(module).stem}"] = module
        if not hasattr(self._instance, "load"):
            self._use(unpickled(folder, self._code))
        elif isinstance(loaded := self._instance.load(folder), type(self._instance)):
            self._use(loaded)  # from a classmethod

    @property
    def kind(self) -> str:
        return self._code.reference(lambda path: path.name)

    def sources(self) -> list[Path]:
        return [*self._code.sources, *super().sources()]

    @property
    def loaded_sources(self) -> str:
        return self._code.digest

    def __getstate__(self) -> dict[Any, Any]:
        """Without the instance, which may hold a lock or a lambda; a copy makes its own."""
        state = super().__getstate__()
        private = state["__pydantic_private__"] | {"_instance": None, "_call": None}
        return state | {"__pydantic_private__": private}

    def __setstate__(self, state: dict[Any, Any]) -> None:
        super().__setstate__(state)
        self._use(self._code.create(self.options))


def require_picklable(fitted: Any, refusal: Callable[[Exception], InputError]) -> None:
    try:
        pickle.loads(pickle.dumps(fitted))
    except Exception as error:
        raise refusal(error) from None


def unpickled(folder: Path, code: Code | None) -> Any:
    module = code.module if code else None
    stem = file_of(module).stem

    class Unpickler(pickle.Unpickler):
        def find_class(self, home: str, name: str) -> Any:
            """The module may have been a script then, or had its folder's name before its own."""
            if home in {"__main__", stem} and hasattr(module, name):
                return getattr(module, name)
            try:
                return super().find_class(home, name)
            except ModuleNotFoundError:
                if not home.endswith((f".{stem}", "_py")):
                    raise
                return getattr(module, name)

    with (folder / PICKLE).open("rb") as file:
        return Unpickler(file).load()
