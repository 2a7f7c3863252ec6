"""Where the commands keep their files, in the current folder, unless they are told otherwise."""

from pathlib import Path

JOURNAL = Path("campaign.db")
REPLAY_JOURNAL = Path("replay.db")
MODELS = Path("models")
TUNED = Path("tuned.toml")
REPORT = Path("report.html")
POSTS_MODEL = Path("posts-model")
