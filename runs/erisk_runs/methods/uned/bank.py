"""From training writings to a bank of short, labelled vectors: relabelling, then triplets."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from erisk_runs.methods.uned.search import Exact
from erisk_runs.support.arrays import Bools, Floats, Ints, unit

HIDDEN = 128
KS = (10, 20, 40)
SHARES = (0.6, 0.7, 0.8, 0.85, 0.9)  # J as a share of K
BATCH = 128
LEARNING_RATE = 1e-3


class Projection(NamedTuple):
    """A hidden layer beside a linear shortcut. Without biases, a blank writing stays at zero."""

    shortcut: Any  # numpy arrays, or torch tensors while it is trained
    hidden: Any
    output: Any

    @classmethod
    def untrained(cls, vectors: Floats, positive: Bools, dimensions: int, seed: int) -> Projection:
        """A projection on the main axes of the vectors, with as much say for the few positives."""
        parts = [part for part in (vectors, vectors[positive]) if len(part)]
        axes = np.linalg.eigh(sum(part.T @ part / len(part) for part in parts)).eigenvectors
        shortcut = np.ascontiguousarray(axes[:, ::-1][:, :dimensions], dtype=np.float32)
        hidden = np.random.default_rng(seed).standard_normal((len(axes), HIDDEN), np.float32)
        return cls(shortcut, hidden, np.zeros((HIDDEN, shortcut.shape[1]), np.float32))

    def forward(self, vectors: Any) -> Any:
        active = (vectors @ self.hidden).clip(min=0) * HIDDEN**-0.5
        return vectors @ self.shortcut + active @ self.output

    def encode(self, vectors: Floats) -> Floats:
        return unit(self.forward(vectors))


class Relabelling(NamedTuple):
    """A positive writing turns negative when at least `j` of its `k` nearest are negative."""

    k: int
    j: int


def rules(k: int | None, j: int | None) -> list[Relabelling]:
    """The rules to try, given what is fixed. The last is the mildest, kept as a last resort."""
    if j:
        ks = [k] if k else [*(round(j / share) for share in SHARES), j]
        return [Relabelling(each, j) for each in sorted(set(ks), reverse=True)]
    ks = [k] if k else list(KS)
    tried = {Relabelling(each, int(each * share + 0.5)) for each in ks for share in SHARES}
    return sorted(tried | {Relabelling(ks[-1], ks[-1])})


class Relabeller:
    """Searches once, and then relabels for any J and any K up to `most`."""

    def __init__(self, vectors: Floats, positive: Bools, most: int) -> None:
        self._positive = positive
        self._rows = np.flatnonzero(positive)
        items = Exact(vectors).search(vectors[self._rows], most + 1).items
        itself_last = np.argsort(items == self._rows[:, None], axis=1, kind="stable")
        self._neighbours = np.take_along_axis(items, itself_last, axis=1)[:, :-1]

    def labels(self, rule: Relabelling) -> Bools:
        """Which writings are still positive once the rule changes nothing more."""
        positive = self._positive.copy()
        while True:
            outvoted = (~positive[self._neighbours[:, : rule.k]]).sum(axis=1) >= rule.j
            if not positive[self._rows[outvoted]].any():
                return positive
            positive[self._rows[outvoted]] = False


def fine_tune(
    network: Projection, vectors: Floats, positive: Bools, margin: float, steps: int, seed: int
) -> Projection:
    import torch
    from torch.nn.functional import normalize

    weights = [torch.tensor(layer, requires_grad=True) for layer in network]
    optimiser = torch.optim.Adam(weights, LEARNING_RATE)
    for rows in np.split(triplets(positive, steps * BATCH, seed), steps, axis=1):
        encoded = Projection(*weights).forward(torch.from_numpy(vectors[rows]))
        anchor, same, other = normalize(encoded, dim=-1)
        loss = torch.relu((anchor * (other - same)).sum(dim=1) + margin).mean()
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
    return Projection(*(layer.detach().numpy() for layer in weights))


def triplets(positive: Bools, count: int, seed: int) -> Ints:
    """Rows of anchors, of writings of their class and of the other class, as 3 x count.

    Each writing is an anchor once in each pass over the data.
    """
    random = np.random.default_rng(seed)
    passes = [random.permutation(len(positive)) for _ in range(0, count, len(positive))]
    anchors = np.concatenate(passes)[:count]
    negatives, positives = (random.choice(np.flatnonzero(c), count) for c in (~positive, positive))
    same = np.where(positive[anchors], positives, negatives)
    other = np.where(positive[anchors], negatives, positives)
    return np.stack([anchors, same, other])


class Recipe(NamedTuple):
    rule: Relabelling | None  # None keeps the authors' labels
    triplets: bool
    dimensions: int
    margin: float
    steps: int
    seed: int


class Bank(NamedTuple):
    network: Projection
    vectors: Floats
    positive: Bools


class Pool:
    """Some rows of the training writings, each with its author's label."""

    def __init__(self, rows: Ints, vectors: Floats, positive: Bools, most: int) -> None:
        """`most` is the highest K that a rule will have."""
        self.vectors, self.positive, self._most = vectors[rows], positive[rows], most

    def labels(self, rule: Relabelling | None) -> Bools:
        return self._relabeller.labels(rule) if rule else self.positive

    def bank(self, recipe: Recipe) -> Bank:
        vectors, positive = self.vectors, self.labels(recipe.rule)
        network = Projection.untrained(vectors, positive, recipe.dimensions, recipe.seed)
        if recipe.triplets and positive.any():
            network = fine_tune(
                network, vectors, positive, recipe.margin, recipe.steps, recipe.seed
            )
        return Bank(network, network.encode(vectors), positive)

    @cached_property
    def _relabeller(self) -> Relabeller:
        return Relabeller(self.vectors, self.positive, self._most)
