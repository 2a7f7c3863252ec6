"""Opening the journal's file safely, on a local disk or in a network home folder."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from sqlalchemy import Connection, NullPool, create_engine, inspect
from sqlalchemy.exc import DBAPIError

import erisk_migrations
from erisk_bot.exits import Failure
from erisk_bot.journal.files import REVISION, require_existing, require_known
from erisk_runs import InputError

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
    """A connection to a journal in the newest format. Database errors leave as clear messages."""
    if write:
        path.touch(mode=0o600)
    else:
        require_existing(path)
    engine = create_engine(
        "sqlite://",
        creator=lambda: sqlite3.connect(path, timeout=BUSY_SECONDS, check_same_thread=False),
        poolclass=NullPool,
        hide_parameters=True,  # they are people's writings
    )
    try:
        with engine.connect() as connection:
            _migrate(connection, path, create=write)
            if not write:
                yield connection
                return
            path.chmod(0o600)
            # WAL needs shared memory, which machines that share a network folder do not have.
            mode = "WAL" if is_local(path) else "TRUNCATE"
            connection.exec_driver_sql(f"PRAGMA journal_mode = {mode}")
            connection.exec_driver_sql(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            connection.exec_driver_sql("PRAGMA fullfsync = ON")  # macOS's plain fsync is not one
            connection.commit()
            try:
                yield connection
            finally:
                _leave_one_file(connection)
    except (DBAPIError, sqlite3.Error) as error:
        cause = getattr(error, "orig", error)
        if getattr(cause, "sqlite_errorname", "") in {"SQLITE_NOTADB", "SQLITE_CORRUPT"}:
            raise InputError(f"{path} is damaged or is no journal: {cause}") from None
        raise Failure(
            f"cannot use the journal {path}: {cause}. Nothing unrecorded was sent; "
            "check the disk's free space and permissions, then start again"
        ) from None


def is_local(path: Path) -> bool:
    path = path.resolve()
    mounts = [m for m in psutil.disk_partitions(all=True) if path.is_relative_to(m.mountpoint)]
    nearest = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return bool(
        nearest and nearest.fstype.lower() in LOCAL_FILE_SYSTEMS and "remote" not in nearest.opts
    )


def _migrate(connection: Connection, path: Path, create: bool) -> None:
    tables = inspect(connection).get_table_names()
    if not {"alembic_version", "deliveries"} <= set(tables):
        if tables or not create:
            raise InputError(f"{path} is not an erisk-bot journal")
    else:
        revision = connection.exec_driver_sql(REVISION).scalar()
        if revision == erisk_migrations.HEAD:
            return
        require_known(path, str(revision))
    connection.exec_driver_sql("BEGIN IMMEDIATE")  # without it, SQLite commits each table alone
    erisk_migrations.upgrade(connection)
    connection.commit()


def _leave_one_file(connection: Connection) -> None:
    """Fold the write-ahead log in, unless a reader is there, so the file can be copied alone."""
    with suppress(DBAPIError):
        connection.rollback()
        connection.exec_driver_sql("PRAGMA busy_timeout = 1000")
        connection.exec_driver_sql("PRAGMA journal_mode = DELETE")
