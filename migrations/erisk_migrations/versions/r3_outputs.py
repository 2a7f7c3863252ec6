"""The outputs that a stage asks to see again get a table."""

from alembic import op
from sqlalchemy import Column, Integer, LargeBinary, Text

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.create_table(
        "outputs",
        Column("round", Integer, primary_key=True),
        Column("stage", Text, primary_key=True),
        Column("nicks", LargeBinary, nullable=False),
        Column("output", LargeBinary, nullable=False),
    )
