"""What a stage gives: named parts, each with a row for each writing."""

from collections.abc import Sequence
from enum import Flag, auto
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from erisk_runs.support.arrays import Bools, Floats, Ints, Matrix, is_dense, joined, stacked

type State = Any  # plain data that JSON keeps exactly; None for a user not met yet

_ABSENT: Any = np.empty(0)
_PARTS = ("scores", "vectors", "alerts", "signals")
_SPARSE = ("data", "indices", "indptr")


class Gives(Flag):
    VECTORS = auto()
    SCORES = auto()
    ALERTS = auto()

    def __str__(self) -> str:
        return " and ".join(str(part.name).lower() for part in self)


class Output(NamedTuple):
    """A part that the stage does not give has no rows."""

    scores: Floats = _ABSENT  # a policy's are the users' ranking scores
    vectors: Matrix = _ABSENT
    alerts: Bools = _ABSENT
    signals: Floats = _ABSENT  # what a policy holds against its threshold
    states: Sequence[State] = ()  # the users' new ones, if the stage keeps any

    @property
    def parts(self) -> dict[str, Matrix]:
        return {name: part for name in _PARTS if (part := getattr(self, name)).shape[0]}

    @property
    def values(self) -> Matrix:
        """The vectors, or without any the scores."""
        return self.vectors if self.vectors.shape[0] else self.scores

    @property
    def features(self) -> Matrix:
        """A matrix to learn from: any scores, followed by any vectors."""
        return joined([part for part in (self.scores, self.vectors) if part.shape[0]])

    def take(self, rows: Sequence[int] | Ints) -> Output:
        """Some rows, without their states."""
        rows = np.asarray(rows, dtype=int)
        return Output(**{name: part[rows] for name, part in self.parts.items()})

    @classmethod
    def stack(cls, outputs: Sequence[Output]) -> Output:
        if len(outputs) == 1:
            return outputs[0]
        parts = {name: stacked([getattr(o, name) for o in outputs]) for name in outputs[0].parts}
        return cls(**parts, states=[state for output in outputs for state in output.states])

    def pack(self) -> bytes:
        """The parts, exactly, as safetensors."""
        arrays = self.parts
        if not is_dense(self.vectors):
            matrix = arrays.pop("vectors")
            arrays |= {name: getattr(matrix, name) for name in _SPARSE}
            arrays["shape"] = np.array(matrix.shape)
        return save({name: np.ascontiguousarray(array) for name, array in arrays.items()})

    @classmethod
    def unpack(cls, packed: bytes) -> Output:
        try:
            arrays: dict[str, Any] = load(packed)
        except SafetensorError as error:
            raise ValueError("no packed output") from error
        if "shape" in arrays:
            from scipy.sparse import csr_matrix

            arrays["vectors"] = csr_matrix(tuple(map(arrays.pop, _SPARSE)), arrays.pop("shape"))
        return cls(**arrays)
