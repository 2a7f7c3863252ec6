"""Arrays with a row for each writing. A blank writing's vector is all zeros."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Bools = NDArray[np.bool_]
type Matrix = Any  # an array, or a sparse matrix in CSR form


def unit(vectors: Floats) -> Floats:
    """Each row at length one, or left at zero."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1), dtype=np.float32)


def as_table(states: Sequence[Sequence[float]]) -> Floats:
    """States of one width, a row each. This takes half the time of `np.array`."""
    return np.fromiter(chain.from_iterable(states), float).reshape(len(states), -1)


def is_dense(matrix: Matrix) -> bool:
    return isinstance(matrix, np.ndarray)


def stacked(matrices: Sequence[Matrix]) -> Matrix:
    """One below the other."""
    if is_dense(matrices[0]):
        return np.concatenate(matrices)
    from scipy.sparse import vstack

    return vstack(matrices, format="csr")


def joined(matrices: Sequence[Matrix]) -> Matrix:
    """Side by side, and sparse if any is. A vector is a column."""
    columns = [matrix[:, None] if matrix.ndim == 1 else matrix for matrix in matrices]
    if len(columns) == 1:
        return columns[0]
    if all(map(is_dense, columns)):
        return np.hstack(columns)
    from scipy.sparse import csr_matrix, hstack

    return hstack([csr_matrix(column) for column in columns], format="csr")
