"""What scripts rely on: where the commands keep their files, and how they end."""

from enum import IntEnum
from pathlib import Path

JOURNAL = Path("campaign.db")
REPLAY_JOURNAL = Path("replay.db")
MODELS = Path("models")
TUNED = Path("tuned.toml")
REPORT = Path("report.html")
POSTS_MODEL = Path("posts-model")


class Exit(IntEnum):
    """Of the failures, only FAILED can be helped by starting the command again unchanged."""

    FINISHED = 0
    FAILED = 1
    MISCONFIGURED = 2
    STOPPED = 3


class Failure(Exception):
    """The machine let us down, as with a full disk. The message is meant for the user."""
