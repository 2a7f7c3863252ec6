"""Turning training writings into a bank of labelled, short vectors."""

from functools import cached_property
from typing import NamedTuple

from erisk_runs.stage import Bools, Floats, Ints
from erisk_runs.uned.network import Network
from erisk_runs.uned.relabel import Relabeller, Rule
from erisk_runs.uned.triplets import fine_tune


class Recipe(NamedTuple):
    rule: Rule | None  # None keeps the authors' labels
    triplets: bool
    dimensions: int
    margin: float
    steps: int
    seed: int


class Bank(NamedTuple):
    network: Network
    vectors: Floats
    positive: Bools


class Pool:
    """Some rows of the training writings, each with its author's label."""

    def __init__(self, rows: Ints, vectors: Floats, positive: Bools, most: int) -> None:
        """`most` is the highest K that a rule will have."""
        self.vectors, self.positive, self._most = vectors[rows], positive[rows], most

    def labels(self, rule: Rule | None) -> Bools:
        return self._relabeller.labels(rule) if rule else self.positive

    def bank(self, recipe: Recipe) -> Bank:
        vectors, positive = self.vectors, self.labels(recipe.rule)
        network = Network.untrained(vectors, positive, recipe.dimensions, recipe.seed)
        if recipe.triplets and positive.any():
            network = fine_tune(
                network, vectors, positive, recipe.margin, recipe.steps, recipe.seed
            )
        return Bank(network, network.encode(vectors), positive)

    @cached_property
    def _relabeller(self) -> Relabeller:
        return Relabeller(self.vectors, self.positive, self._most)
