"""How good posts' labels are: accuracy, F1, and EXIST's ICM and ICM-soft."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from erisk_runs.classifiers.votes import Votes
from erisk_runs.support.arrays import Bools, Floats

Bits = Callable[[Floats], Floats]  # the information in giving one label to each degree


def hard_scores(votes: Votes, given: Bools) -> dict[str, Any]:
    """Over the posts that have a hard answer. Accuracy asks for all of a post's labels."""
    truth, given = votes.hard[votes.decided], given[votes.decided]
    if not len(truth):
        return {}
    contrast = icm(truth, given, votes.labels, votes.parents)
    return {
        "accuracy": float((truth == given).all(axis=1).mean()),
        "macro_f1": macro_f1(truth, given),
        "icm": contrast.value,
        "icm_norm": contrast.normalised,
        "labels": [
            {"label": label, "posts": int(posts), "given": int(times), "f1": float(f1)}
            for label, posts, times, f1 in zip(
                votes.labels, truth.sum(axis=0), given.sum(axis=0), _f1(truth, given), strict=True
            )
        ],
    }


def soft_scores(votes: Votes, probabilities: Floats) -> dict[str, Any]:
    contrast = icm_soft(votes.shares, probabilities, votes.labels, votes.parents)
    return {"icm_soft": contrast.value, "icm_soft_norm": contrast.normalised}


def macro_f1(truth: Bools, given: Bools) -> float:
    """The mean over the labels that the truth holds."""
    return float(_f1(truth, given).sum() / max(int(truth.any(axis=0).sum()), 1))


def _f1(truth: Bools, given: Bools) -> Floats:
    both = (truth & given).sum(axis=0)
    return np.asarray(2 * both / np.maximum(truth.sum(axis=0) + given.sum(axis=0), 1))


class Contrast(NamedTuple):
    value: float
    normalised: float | None  # 1 for the truth itself, and 0 for its negative or worse


def icm(truth: Bools, given: Bools, labels: Sequence[str], parents: Mapping[str, str]) -> Contrast:
    """Rows are posts and columns are `labels`. `parents` gives a label's superclass."""
    return _contrast(truth * 1.0, given * 1.0, _Tree(labels, parents), _hard_bits)


def icm_soft(
    truth: Floats, given: Floats, labels: Sequence[str], parents: Mapping[str, str]
) -> Contrast:
    """The same for shares of the votes against probabilities."""
    return _contrast(truth, given, _Tree(labels, parents), _soft_bits)


def parents_in(hierarchy: Mapping[str, Any]) -> dict[str, str]:
    """Each label's superclass in PyEvALL's form, such as {"YES": ["a", "b"], "NO": []}."""
    parents: dict[str, str] = {}
    for parent, children in hierarchy.items():
        parents |= dict.fromkeys(children, parent)
        parents |= parents_in(children) if isinstance(children, Mapping) else {}
    return parents


@dataclass(frozen=True)
class _Tree:
    labels: Sequence[str]
    parents: Mapping[str, str]

    def branches(self, node: str, degrees: Floats) -> Floats:
        """A column for the node's own degree, and one for the highest under each child."""
        own = degrees[:, self.labels.index(node)] if node in self.labels else np.zeros(len(degrees))
        children = [child for child, parent in self.parents.items() if parent == node]
        return np.column_stack([own, *(self.branches(c, degrees).max(axis=1) for c in children)])

    def information(self, degrees: Floats, bits: Mapping[str, Bits]) -> float:
        """Each label's information, less a parent's for every branch of it but the strongest."""
        total = np.zeros(len(degrees))
        for node, bits_of in bits.items():
            branches = self.branches(node, degrees)
            total += bits_of(branches[:, 0]) - bits_of(np.sort(branches)[:, :-1]).sum(axis=1)
        return float(total.mean())


def _contrast(truth: Floats, given: Floats, tree: _Tree, fit: Callable[[Floats], Bits]) -> Contrast:
    nodes = dict.fromkeys([*tree.labels, *tree.parents.values()])
    bits = {node: fit(tree.branches(node, truth).max(axis=1)) for node in nodes}
    best, own, both = (tree.information(d, bits) for d in (truth, given, np.maximum(truth, given)))
    value = 2 * own + 2 * best - 3 * both
    return Contrast(value, max(0.0, (value + best) / (2 * best)) if best else None)


def _hard_bits(truth: Floats) -> Bits:
    """A label that the truth never gives counts as given once."""
    bits = np.log2(len(truth) / max(float(truth.sum()), 1))
    return lambda degrees: degrees * bits


def _soft_bits(truth: Floats) -> Bits:
    """The surprise of so high a degree, under a normal curve with the truth's mean deviation."""
    mean = float(truth.mean())
    curve = NormalDist(mean, float(np.abs(truth - mean).mean()))

    varies = bool(np.ptp(truth))  # PyEvALL fails on a label whose share never does

    def bits(degree: float) -> float:
        higher = 1 - curve.cdf(degree) if varies else float(degree <= truth[0])
        return float(-np.log2(higher or 1 / len(truth))) if degree else 0.0

    return np.vectorize(bits, otypes=[float])
