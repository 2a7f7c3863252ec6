"""Opening the journal's file safely, on a local disk or in a network home folder."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil
from sqlalchemy import Connection, NullPool, create_engine
from sqlalchemy.exc import DBAPIError

import erisk_migrations
from erisk_bot.conventions import Failure
from erisk_bot.journal import files

LOCAL_FILE_SYSTEMS = {
    "apfs",
    "btrfs",
    "ext3",
    "ext4",
    "f2fs",
    "ntfs",
    "overlay",
    "tmpfs",
    "xfs",
    "zfs",
}
BUSY_SECONDS = 600


@contextmanager
def connect(path: Path, *, write: bool, durable: bool = True) -> Iterator[Connection]:
    """Database errors leave as clear messages. Without `write`, no file is changed or made."""
    with _writable(path) if write else files.read_only(path, BUSY_SECONDS) as db:
        engine = create_engine(
            "sqlite://",
            creator=lambda: db,
            poolclass=NullPool,
            hide_parameters=True,  # they are people's writings
        )
        try:
            with engine.connect() as connection:
                if not write:
                    yield connection
                    return
                _prepare(connection, db, path, durable)
                try:
                    yield connection
                finally:
                    _leave_one_file(db)
        except DBAPIError as error:
            raise error.orig or error from None


def is_local(path: Path) -> bool:
    path = path.resolve()
    mounts = [m for m in psutil.disk_partitions(all=True) if path.is_relative_to(m.mountpoint)]
    nearest = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return bool(
        nearest and nearest.fstype.lower() in LOCAL_FILE_SYSTEMS and "remote" not in nearest.opts
    )


@contextmanager
def _writable(path: Path) -> Iterator[sqlite3.Connection]:
    path.touch(mode=0o600)
    try:
        with closing(sqlite3.connect(path, timeout=BUSY_SECONDS, check_same_thread=False)) as db:
            yield db
    except sqlite3.Error as error:
        raise files.damage(path, error) or Failure(
            f"cannot use the journal {path}: {error}. Nothing unrecorded was sent; "
            "check the disk's free space and permissions, then start again"
        ) from None


def _prepare(connection: Connection, db: sqlite3.Connection, path: Path, durable: bool) -> None:
    with files.unpacking(path):
        revision = db.execute(files.TABLES).fetchall() and files.require_readable(path, db)
    if revision != erisk_migrations.HEAD:
        connection.exec_driver_sql("BEGIN IMMEDIATE")  # or SQLite would commit each table alone
        erisk_migrations.upgrade(connection)
        connection.commit()
    path.chmod(0o600)
    # WAL needs shared memory, which machines that share a network folder do not have.
    db.execute(f"PRAGMA journal_mode = {'WAL' if is_local(path) else 'TRUNCATE'}")
    db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
    db.execute("PRAGMA fullfsync = ON")  # macOS's plain fsync is not one


def _leave_one_file(db: sqlite3.Connection) -> None:
    """Fold the write-ahead log in, so that the file can be copied alone. No reader will."""
    with suppress(sqlite3.Error):
        db.rollback()
        db.execute("PRAGMA busy_timeout = 1000")
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # works while a reader has the file open
        db.execute("PRAGMA journal_mode = DELETE")
