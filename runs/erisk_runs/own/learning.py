"""A team's class that learns: fitting it, storing it and loading it."""

import pickle
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from erisk_runs.core.recovery import FAILURES, describe
from erisk_runs.core.writing import User
from erisk_runs.own.code import Call, Code, place_of
from erisk_runs.own.imports import file_of
from erisk_runs.support.errors import InputError

PICKLE = "model.pickle"


def check_learner(instance: Any, offered: Sequence[str]) -> None:
    Call(instance.fit, "users", offered, {})
    if hasattr(instance, "save") != hasattr(instance, "load"):
        place = place_of(type(instance))
        raise InputError(f"{place} must have both save(folder) and load(folder), or neither")


def fit_instance(instance: Any, users: Sequence[User], offered: Mapping[str, Any]) -> None:
    try:
        Call(instance.fit, "users", offered, {})(list(users), **offered)
    except FAILURES as error:
        name = type(instance).__name__
        raise InputError(f"{name} failed to fit: {describe(error)}: {error}") from None


def check_picklable(instance: Any) -> None:
    if not hasattr(instance, "save"):
        with TemporaryDirectory() as folder:
            save_instance(instance, Path(folder))


def save_instance(instance: Any, folder: Path) -> None:
    try:
        if hasattr(instance, "save"):
            instance.save(folder)
        else:
            (folder / PICKLE).write_bytes(pickle.dumps(instance))
    except OSError:
        raise
    except Exception as error:
        raise InputError(
            f"{place_of(type(instance))} cannot be stored ({error}); "
            "give it the methods save(folder) and load(folder)"
        ) from None


def load_instance(code: Code, blank: Any, folder: Path) -> Any:
    if code.module:  # this is its name in the pickles of some stored models
        sys.modules[f"erisk_own_{file_of(code.module).stem}"] = code.module
    if not hasattr(blank, "load"):
        return unpickled(folder, code)
    loaded = blank.load(folder)
    return loaded if isinstance(loaded, type(blank)) else blank  # a classmethod returns it


def unpickled(folder: Path, code: Code | None) -> Any:
    module = code.module if code else None
    homes = {"__main__", file_of(module).stem}

    class Unpickler(pickle.Unpickler):
        def find_class(self, home: str, name: str) -> Any:
            """The module may have been a script then, or had its folder's name before its own."""
            own = home.rpartition(".")[2] in homes and hasattr(module, name)
            return getattr(module, name) if own else super().find_class(home, name)

    with (folder / PICKLE).open("rb") as file:
        return Unpickler(file).load()
