"""The files that a journal consists of."""

from pathlib import Path

JOURNAL = Path("campaign.db")
ENDINGS = ("-wal", "-shm", "-journal", "")  # of SQLite's files for one database


def is_database(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def delete(journal: Path) -> None:
    for ending in ENDINGS:
        Path(f"{journal}{ending}").unlink(missing_ok=True)
