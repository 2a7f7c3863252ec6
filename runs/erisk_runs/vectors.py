"""Arithmetic on vectors of writings. A blank writing's vector is all zeros."""

import numpy as np

from erisk_runs.stage import Floats


def unit(vectors: Floats) -> Floats:
    """Each row at length one, or left at zero."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1), dtype=np.float32)
