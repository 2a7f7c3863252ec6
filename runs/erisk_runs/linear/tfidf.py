"""Sublinear TF-IDF of a CSR matrix of token counts."""

import numpy as np

from erisk_runs.stage import Floats, Output


def rarity(counts: Output) -> Floats:
    """Each token's smoothed inverse document frequency."""
    documents = np.bincount(counts.indices, minlength=counts.shape[1])
    return np.asarray(1 + np.log((1 + counts.shape[0]) / (1 + documents)), dtype=np.float32)


def tfidf(counts: Output, weights: Floats, padding: float = 0) -> Output:
    """Each row over its length. `padding` adds to the squared length, so short texts count less."""
    values = (1 + np.log(counts.data)) * weights[counts.indices]
    sizes = np.diff(counts.indptr)
    squares = np.add.reduceat(values**2, counts.indptr[:-1][sizes > 0])
    values /= np.repeat(np.sqrt(squares + padding), sizes[sizes > 0])
    return type(counts)((values, counts.indices, counts.indptr), counts.shape)
