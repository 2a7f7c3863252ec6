"""How a command ends. Of the failures, only FAILED can be helped by starting it again unchanged."""

from enum import IntEnum


class Exit(IntEnum):
    FINISHED = 0
    FAILED = 1
    MISCONFIGURED = 2
    STOPPED = 3


class Failure(Exception):
    """The machine let us down, as with a full disk. The message is meant for the user."""
