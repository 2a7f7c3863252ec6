"""The files that a journal consists of, and whether this release can read them."""

from pathlib import Path

from erisk_migrations import HEAD
from erisk_runs import InputError

ENDINGS = ("-wal", "-shm", "-journal", "")  # of SQLite's files for one database
REVISION = "SELECT version_num FROM alembic_version"


def require_existing(journal: Path) -> None:
    if not journal.is_file():
        raise InputError(f"there is no journal at {journal}; name one with --journal")


def require_known(journal: Path, revision: str) -> None:
    if not revision.isdecimal() or int(revision) > int(HEAD):
        raise InputError(f"a newer erisk-bot wrote {journal}; upgrade to read it")


def is_database(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def delete(journal: Path) -> None:
    for ending in ENDINGS:
        Path(f"{journal}{ending}").unlink(missing_ok=True)
