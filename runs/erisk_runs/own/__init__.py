"""A team's own scorers and policies, as stages."""

from erisk_runs.own.code import is_reference
from erisk_runs.own.policy import OwnPolicy
from erisk_runs.own.scorer import OwnScorer

__all__ = ["OwnPolicy", "OwnScorer", "is_reference"]
