"""What a model says of a post."""

from collections.abc import Sequence
from typing import NamedTuple

from erisk_bot.posts.ballots import folded
from erisk_runs.classifiers.votes import snap, snap_several
from erisk_runs.support.arrays import Floats
from erisk_runs.support.errors import InputError

MOST_ANNOTATORS = 100

# The columns that `label` adds.
PREDICTED, CERTAINTY, PROBABILITY = "predicted", "certainty", "p_"


class Answer(NamedTuple):
    predicted: str | list[str]
    certainty: float
    probabilities: dict[str, float]

    @property
    def cells(self) -> dict[str, object]:
        shares = {PROBABILITY + name: share for name, share in self.probabilities.items()}
        return {PREDICTED: self.predicted, CERTAINTY: self.certainty, **shares}


def check_panel(annotators: int | None) -> None:
    if annotators is not None and not 1 <= annotators <= MOST_ANNOTATORS:
        raise InputError(f"--snap takes the number of annotators, from 1 to {MOST_ANNOTATORS}")


def snapped(found: Floats, labels: Sequence[str], several: bool, annotators: int | None) -> Floats:
    """Where several labels may hold, one named `no` or `none` excludes the others."""
    if annotators is None:
        return found
    none = next((n for n, name in enumerate(labels) if folded(name) in {"no", "none"}), None)
    return snap_several(found, annotators, none) if several else snap(found, annotators)
