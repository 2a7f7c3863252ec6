"""Deciding: from a round of writings to alerts and scores. Knows nothing of servers or journals."""

from erisk_runs.core.writing import Message, Thread, User, Writing
from erisk_runs.evaluation import RANKS_AT
from erisk_runs.support.errors import InputError

__all__ = ["RANKS_AT", "InputError", "Message", "Thread", "User", "Writing"]
