"""Checking what a team's code is given, and what it hands back."""

import json
from base64 import b64decode, b64encode
from collections.abc import Sequence
from datetime import date, time
from typing import Any

import numpy as np
import orjson

from erisk_runs.core.cached import CachedStage
from erisk_runs.core.output import Gives, Output, State
from erisk_runs.core.recovery import BadOutput
from erisk_runs.support.arrays import Floats, Matrix, is_dense
from erisk_runs.support.errors import InputError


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


def as_array(returned: Any, what: str) -> Matrix:
    """Finite numbers, from a list, a generator, an array, a tensor, a table or a sparse matrix."""
    try:
        if hasattr(returned, "tocsr"):
            from scipy.sparse import csr_matrix

            values = csr_matrix(
                returned, dtype=np.result_type(returned.dtype, np.float32), copy=True
            )
            values.sum_duplicates()
        else:
            if hasattr(returned, "detach"):  # a tensor, wherever it lies
                returned = returned.detach().cpu()
                returned = returned.float() if returned.element_size() < 4 else returned
            known = np.asarray(returned) if hasattr(returned, "__array__") else list(returned)
            single = getattr(known, "dtype", None) == np.float32
            values = np.array(known, dtype=np.float32 if single else np.float64)
    except TypeError, ValueError:
        raise BadOutput(f"it returned a {type(returned).__name__}, not a list of {what}") from None
    if not np.isfinite(values if is_dense(values) else values.data).all():
        raise BadOutput(f"it returned {what} that are NaN, infinite or None")
    return values


def numbers(returned: Any, count: int, what: str) -> Floats:
    """One finite number for each writing. A single column will do."""
    values = as_array(returned, what)
    if values.shape not in {(count,), (count, 1)}:
        hint = "; of predict_proba, return [:, 1]" if values.shape == (count, 2) else ""
        raise BadOutput(f"it returned {_size(values)} {what} for {count} writings{hint}")
    return np.asarray(values if is_dense(values) else values.toarray(), np.float64).reshape(count)


class TypedByUse(CachedStage):
    """A team's stage: it gives what the runs file uses it for, and each call is held to that."""

    gives = Gives(0)
    _wanted: Gives = Gives(0)
    _width: int | None = None  # of its first vectors

    def require(self, wanted: Gives) -> None:
        if Gives.ALERTS in wanted:
            raise ValueError(f"needs {wanted}, but a team's stage gives scores or vectors")
        self._wanted |= wanted

    def output_of(self, returned: Any, count: int, states: Sequence[State] = ()) -> Output:
        values, output = as_array(returned, "scores"), Output(states=states)
        if values.ndim != 2 or Gives.SCORES in self._wanted:
            output = output._replace(scores=numbers(values, count, "scores"))
        if values.ndim != 2:
            if Gives.VECTORS in self._wanted:
                raise BadOutput("it returned scores where vectors are wanted; return a matrix")
            return output
        self._width = self._width or values.shape[1]
        if values.shape != (count, self._width) or not self._width:
            raise BadOutput(
                f"it returned a matrix of {_size(values)} for {count} writings; it needs a row "
                f"for each, and the same columns at every call (first {self._width})"
            )
        return output._replace(vectors=values)


def thaw(states: Sequence[State]) -> list[dict[str, Any]]:
    """Dicts that the team's code may change freely, whether or not the step then fails."""
    return [_DECODER.decode(state) if state else {} for state in states]


def freeze(states: Sequence[dict[str, Any]], count: int) -> list[State]:
    """States pass through JSON every round, so a resumed campaign sees what a calm one would."""
    if len(states) != count:
        raise BadOutput(f"it left {len(states)} states for {count} writings")
    try:
        return [
            _ENCODER.encode(state if _has_text_keys(state) else _paired(state)) for state in states
        ]
    except AttributeError, RecursionError, TypeError, ValueError:
        raise BadOutput("a state may hold only numbers, strings, lists, dicts and arrays") from None


def _has_text_keys(state: Any) -> bool:
    try:
        return bool(orjson.dumps(state, default=id))  # much faster than walking it
    except TypeError:
        return False


def _paired(value: Any) -> Any:
    """With pairs in place of each dict whose keys, such as 3, JSON would turn into text."""
    if isinstance(value, list | tuple):
        return [*map(_paired, value)]
    if not isinstance(value, dict):
        return value
    if any(isinstance(key, tuple) for key in value):
        raise TypeError
    table = {key: _paired(item) for key, item in value.items()}
    return table if all(isinstance(key, str) for key in table) else {_PAIRS: [*table.items()]}


def _encoded(value: Any) -> Any:
    if not isinstance(value, np.ndarray) or value.dtype.kind in "OV":
        return value.tolist()
    return {_ARRAY: [value.dtype.str, value.shape, b64encode(value.tobytes()).decode()]}


def _decoded(table: dict[str, Any]) -> Any:
    if _ARRAY not in table:
        return dict(table[_PAIRS]) if _PAIRS in table else table
    dtype, shape, content = table[_ARRAY]
    return np.ndarray(shape, dtype, bytearray(b64decode(content)))


def _size(values: Matrix) -> str:
    return " x ".join(map(str, values.shape)) or "1"


_ARRAY, _PAIRS = "__ndarray__", "__pairs__"
_ENCODER, _DECODER = json.JSONEncoder(default=_encoded), json.JSONDecoder(object_hook=_decoded)
