"""The files that a journal consists of, and reading them without changing them."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from erisk_bot.journal.lock import in_use
from erisk_migrations import REVISIONS
from erisk_runs import InputError

ENDINGS = ("-wal", "-shm", "-journal", "")  # of SQLite's files for one database
TABLES = "SELECT name FROM sqlite_master WHERE type = 'table'"
_DAMAGE = sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB
_WAL_FORMAT = b"\2\2"  # at byte 18 of a database


@contextmanager
def read_only(journal: Path, busy_seconds: float) -> Iterator[sqlite3.Connection]:
    """A connection that writes nothing to the journal, nor beside it."""
    if not journal.is_file():
        raise InputError(f"there is no journal at {journal}; name one with --journal")
    with ExitStack() as stack:
        uri = _harmless_uri(journal.resolve(), stack)
        try:
            db = sqlite3.connect(uri, timeout=busy_seconds, uri=True, check_same_thread=False)
            with unpacking(journal):
                require_readable(journal, stack.enter_context(closing(db)))
            yield db
        except sqlite3.Error as error:
            raise damage(journal, error) or InputError(f"cannot read {journal}: {error}") from None


def require_readable(journal: Path, db: sqlite3.Connection) -> str:
    """Gives its revision."""
    if not {("alembic_version",), ("deliveries",)} <= set(db.execute(TABLES)):
        raise InputError(f"{journal} is not an erisk-bot journal")
    [(revision,)] = db.execute("SELECT version_num FROM alembic_version")
    if revision not in REVISIONS:
        raise InputError(f"a newer erisk-bot wrote {journal}; upgrade to read it")
    return str(revision)


@contextmanager
def unpacking(journal: Path) -> Iterator[None]:
    """A record that makes no sense leaves as an InputError that quotes none of it."""
    try:
        yield
    except ValueError, TypeError, LookupError, AttributeError:
        raise _damaged(journal, "a record in it makes no sense") from None


def damage(journal: Path, error: sqlite3.Error) -> InputError | None:
    """The error to show, if the file is at fault and not the machine."""
    code = getattr(error, "sqlite_errorcode", None)
    if code is None:  # the driver's own message would quote the text that it cannot decode
        return _damaged(journal, "a record in it cannot be decoded")
    return _damaged(journal, str(error)) if code & 0xFF in _DAMAGE else None


def is_database(path: Path) -> bool:
    return path.is_file() and _header(path).startswith(b"SQLite format 3\0")


def delete(journal: Path) -> None:
    for ending in ENDINGS:
        Path(f"{journal}{ending}").unlink(missing_ok=True)


def _damaged(journal: Path, cause: str) -> InputError:
    return InputError(f"{journal} is damaged or is no journal ({cause}); use a sound copy of it")


def _harmless_uri(journal: Path, stack: ExitStack) -> str:
    """Even in read-only mode, SQLite makes and mends the files beside a database."""
    uri = f"{journal.as_uri()}?mode=ro"
    if in_use(journal):  # those files are there, and the bot clears them away
        return uri
    left = {end for end in ENDINGS if (f := Path(f"{journal}{end}")).is_file() and f.stat().st_size}
    if {"-wal", "-shm"} <= left:
        return f"{uri}&readonly_shm=1"
    if left & {"-wal", "-journal"}:  # these can be read only once SQLite has mended them
        copy = Path(stack.enter_context(TemporaryDirectory())) / journal.name
        for ending in left:
            shutil.copyfile(f"{journal}{ending}", f"{copy}{ending}")
        return copy.as_uri()
    return f"{uri}&immutable=1" if _header(journal)[18:] == _WAL_FORMAT else uri


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(20)
