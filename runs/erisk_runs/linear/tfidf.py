"""Sublinear TF-IDF of token counts."""

import numpy as np

from erisk_runs.stage import Floats, Output


def rarity(counts: Output) -> Floats:
    """Each token's smoothed inverse document frequency."""
    documents = np.bincount(counts.indices, minlength=counts.shape[1])
    return np.asarray(1 + np.log((1 + counts.shape[0]) / (1 + documents)), dtype=np.float32)


def tfidf(counts: Output, weights: Floats, pivot: float = 0) -> Output:
    """Rows of length one. A `pivot` leaves shorter those whose own length is not far above it."""
    values = (1 + np.log(counts.data)) * weights[counts.indices]
    rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    values /= np.sqrt(np.bincount(rows, values**2) + pivot**2)[rows]
    return type(counts)((values, counts.indices, counts.indptr), counts.shape)
