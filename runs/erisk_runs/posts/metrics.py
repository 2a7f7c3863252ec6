"""The scores of labels and probabilities against annotators' votes."""

from typing import Any

import numpy as np

from erisk_runs.posts.icm import icm, icm_soft
from erisk_runs.posts.votes import Votes
from erisk_runs.stage import Bools, Floats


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
