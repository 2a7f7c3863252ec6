"""Deciding: from a round of writings to alerts and scores. Knows nothing of servers or journals."""

from erisk_runs.errors import InputError
from erisk_runs.writing import Message, Thread, User, Writing

__all__ = ["RANKS_AT", "InputError", "Message", "Thread", "User", "Writing"]

RANKS_AT = (1, 100, 500, 1000)  # the organisers rank the users after so many rounds
