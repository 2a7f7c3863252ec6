"""The last round's states get one row, and a run may share the scores of the run before it."""

from alembic import op
from sqlalchemy import Column, Integer, LargeBinary

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.create_table(
        "active",
        Column("id", Integer, primary_key=True),
        Column("states", LargeBinary, nullable=False),
    )
