"""Alembic revisions of the journal, applied when a bot opens one to write."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `status` reads HEAD, and must start quickly
    from sqlalchemy import Connection

REVISIONS = ("2", "3")  # so that an up-to-date journal opens without loading Alembic
HEAD = REVISIONS[-1]


def upgrade(connection: Connection) -> None:
    """Bring a journal to the newest revision, inside the connection's transaction."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, "head")
