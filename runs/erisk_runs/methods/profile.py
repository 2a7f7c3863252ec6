"""A running summary of another stage's vectors or scores, for each user."""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from itertools import pairwise
from operator import itemgetter
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.sparse import csr_matrix, diags

from erisk_runs.core.output import Gives, Output, State
from erisk_runs.core.stage import Batch, Scorer, Stage
from erisk_runs.support.arrays import Floats, Matrix, is_dense

_ENTRY = np.dtype([("column", "<i4"), ("value", "<f4")])  # of a sparse row


class Profile(Stage):
    """It gives what its source gives. The state is the summary, so no round reads the past."""

    gives = Gives(0)

    of: Stage
    pool: Literal["mean", "decay", "max", "top"] = "mean"
    half_life: float = Field(10, gt=0)  # in writings, for `decay`
    k: int = Field(5, ge=1, le=1000)  # `top` is the mean of the k that score highest `by` a scorer
    by: Scorer | None = None  # by default, the source's own scores

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.by and self.pool != "top":
            raise ValueError("'by' goes with the pool 'top'")
        if self.pool == "top" and not self.by:
            self.of.require(Gives.SCORES)
        self.of.require_one_space()
        return self

    @property
    def stateful(self) -> bool:
        return True

    def require(self, wanted: Gives) -> None:
        if Gives.ALERTS in wanted:
            raise ValueError(f"needs {wanted}, but a profile gives scores or vectors")
        self.of.require(wanted)

    def step(self, batch: Batch) -> Output:
        given = batch.inputs[0]
        rows = given.features.astype(np.float32 if given.vectors.shape[0] else np.float64)
        if self.pool == "top":
            summary, states = self._top(rows, batch.inputs[-1].scores, batch.states)
        else:
            summary, states = self._running(rows, batch.states)
        output = Output(states=states)
        if scored := int(len(given.scores) > 0):
            first = summary[:, :1]
            output = output._replace(scores=(first if is_dense(first) else first.toarray())[:, 0])
        return output._replace(vectors=summary[:, scored:]) if given.vectors.shape[0] else output

    def _running(self, rows: Matrix, states: Sequence[State]) -> tuple[Matrix, list[State]]:
        """A state is the weight of the writings so far, and their summary."""
        pairs = [state or (0.0, new) for state, new in zip(states, _packed(rows), strict=True)]
        before = _unpacked([packed for _, packed in pairs], rows)
        fading = 0.5 ** (1 / self.half_life) if self.pool == "decay" else 1
        weights = np.array([weight for weight, _ in pairs]) * fading + 1
        if self.pool == "max":
            summary = np.maximum(before, rows) if is_dense(rows) else before.maximum(rows)
        else:
            summary = before + diags(1 / weights, dtype=rows.dtype) @ (rows - before)
        return summary, [*map(list, zip(weights.tolist(), _packed(summary), strict=True))]

    def _top(
        self, rows: Matrix, scores: Floats, states: Sequence[State]
    ) -> tuple[Matrix, list[State]]:
        """A state is the best writings' scores and rows."""
        best: list[State] = [
            sorted([*(state or ()), [score, new]], key=itemgetter(0), reverse=True)[: self.k]
            for state, score, new in zip(states, scores.tolist(), _packed(rows), strict=True)
        ]
        counts = np.array([len(pairs) for pairs in best])
        shares = np.repeat(1 / counts, counts).astype(rows.dtype)
        means = csr_matrix((shares, np.arange(len(shares)), np.cumsum([0, *counts])))
        return means @ _unpacked([packed for pairs in best for _, packed in pairs], rows), best


def _packed(rows: Matrix) -> list[str]:
    if not is_dense(rows):
        entries = np.rec.fromarrays([rows.indices, rows.data], _ENTRY)
        rows = [entries[start:end] for start, end in pairwise(rows.indptr)]
    return [b64encode(row.tobytes()).decode() for row in rows]


def _unpacked(packed: Sequence[str], like: Matrix) -> Matrix:
    rows, shape = [b64decode(row) for row in packed], (len(packed), like.shape[1])
    if is_dense(like):
        return np.frombuffer(b"".join(rows), like.dtype).reshape(shape)
    entries, ends = np.frombuffer(b"".join(rows), _ENTRY), np.cumsum([0, *map(len, rows)])
    parts = entries["value"].copy(), entries["column"].copy(), ends // _ENTRY.itemsize
    return csr_matrix(parts, shape)
