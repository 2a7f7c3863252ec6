"""Checking what a team's code is given, and what it hands back."""

import json
from collections.abc import Sequence
from datetime import date, time
from typing import Any

import numpy as np

from erisk_runs.errors import InputError
from erisk_runs.recovery import BadOutput
from erisk_runs.stage import Floats, State


def plain(setting: Any) -> Any:
    """A setting as a runs file can hold it. Any other could be neither recorded nor told apart."""
    if isinstance(setting, np.generic | np.ndarray):
        return setting.tolist()
    if isinstance(setting, dict):
        return {name: plain(item) for name, item in setting.items()}
    if isinstance(setting, list | tuple):
        return [plain(item) for item in setting]
    if isinstance(setting, str | int | float | date | time | None):
        return setting
    raise InputError(
        f"a setting cannot be a {type(setting).__name__}; give text, numbers, lists or tables"
    )


def numbers(returned: Any, count: int, what: str) -> Floats:
    """One finite number for each writing, from a list, a generator, an array or a tensor."""
    try:
        items = returned.tolist() if hasattr(returned, "tolist") else list(returned)
        values = np.array(items, dtype=np.float64)
    except TypeError, ValueError:
        raise BadOutput(f"it returned a {type(returned).__name__}, not a list of {what}") from None
    if values.shape not in {(count,), (count, 1)}:
        size = " x ".join(map(str, values.shape)) or "1"
        raise BadOutput(f"it returned {size} {what} for {count} writings")
    if not np.isfinite(values).all():
        raise BadOutput(f"it returned {what} that are NaN, infinite or None")
    return values.reshape(count)


def thaw(states: Sequence[State]) -> list[dict[str, Any]]:
    """Dicts that the team's code may change freely, whether or not the step then fails."""
    return [json.loads(state) if state else {} for state in states]


def freeze(states: Sequence[dict[str, Any]], count: int) -> list[State]:
    """States pass through JSON every round, so a resumed campaign sees what a calm one would."""
    if len(states) != count:
        raise BadOutput(f"it left {len(states)} states for {count} writings")
    try:
        return [json.dumps(state, default=lambda array: array.tolist()) for state in states]
    except AttributeError, TypeError, ValueError:
        raise BadOutput("a state may hold only numbers, strings, lists and dicts") from None
