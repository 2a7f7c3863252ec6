"""Deciding: from a round of writings to alerts and scores. Knows nothing of servers or journals."""

from erisk_runs.errors import InputError
from erisk_runs.writing import Message, Thread, User, Writing

__all__ = ["InputError", "Message", "Thread", "User", "Writing"]
