"""The journal's first format."""

from alembic import op
from sqlalchemy import Column, Float, Integer, LargeBinary, Text

revision = "2"  # as the first release's journals have it
down_revision = None


def upgrade() -> None:
    op.create_table(
        "facts",
        Column("name", Text, primary_key=True),
        Column("value", Text, nullable=False),
    )
    op.create_table(
        "users",
        Column("place", Integer, primary_key=True),
        Column("nick", Text, nullable=False),
        Column("state", LargeBinary, nullable=False),
    )
    op.create_table(
        "active",
        Column("id", Integer, primary_key=True),
        Column("states", LargeBinary, nullable=False),
    )
    op.create_table(
        "rounds",
        Column("number", Integer, primary_key=True),
        Column("writings", Integer, nullable=False),
        Column("received_at", Float, nullable=False),
        Column("committed_at", Float, nullable=False),
    )
    op.create_table(
        "writings",
        Column("round", Integer, primary_key=True),
        Column("nick", Text, primary_key=True),
        Column("date", Text),
        Column("title", Text, nullable=False),
        Column("text", Text, nullable=False),
        Column("thread", LargeBinary),
    )
    op.create_table(
        "answers",
        Column("round", Integer, primary_key=True),
        Column("run", Integer, primary_key=True),
        Column("decisions", LargeBinary, nullable=False),
        Column("scores", LargeBinary, nullable=False),
    )
    op.create_table(
        "deliveries",
        Column("round", Integer, primary_key=True),
        Column("run", Integer, primary_key=True),
        Column("tries", Integer, nullable=False),
        Column("done", Integer, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "events",
        Column("id", Integer, primary_key=True),
        Column("at", Float, nullable=False),
        Column("kind", Text, nullable=False),
        Column("round", Integer),
        Column("detail", Text, nullable=False),
    )
