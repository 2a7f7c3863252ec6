"""The record of a campaign: one SQLite file that resuming, status and reports all read."""

from pathlib import Path

from erisk_runs import User


def read_users(path: Path) -> list[User]:
    """A journal as a corpus, without labels."""
    from erisk_bot.journal.reader import JournalReader  # late, so that `status` starts quickly

    with JournalReader.open(path) as journal:
        return journal.users()
