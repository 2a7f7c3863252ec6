"""The journal's tables, as the newest migration leaves them. Times are Unix seconds."""

from sqlalchemy import Column, Float, Integer, LargeBinary, MetaData, Table, Text

metadata = MetaData()

facts = Table(
    "facts",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),  # JSON
)
users = Table(
    "users",
    metadata,
    Column("place", Integer, primary_key=True),  # the user's place in every packed answer
    Column("nick", Text, nullable=False),
    Column("state", LargeBinary, nullable=False),  # JSON by stage, score buffers included
)
# The states of the last round's writers, which outdate theirs in `users`. Writing one row takes a
# fraction of the time of one for each user.
active = Table(
    "active",
    metadata,
    Column("id", Integer, primary_key=True),  # always 0
    Column("states", LargeBinary, nullable=False),  # JSON by nick
)
rounds = Table(
    "rounds",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("writings", Integer, nullable=False),
    Column("received_at", Float, nullable=False),
    Column("committed_at", Float, nullable=False),
)
writings = Table(
    "writings",
    metadata,
    Column("round", Integer, primary_key=True),
    Column("nick", Text, primary_key=True),
    Column("date", Text),
    Column("title", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("thread", LargeBinary),  # JSON
)
answers = Table(
    "answers",
    metadata,
    Column("round", Integer, primary_key=True),
    Column("run", Integer, primary_key=True),
    Column("decisions", LargeBinary, nullable=False),  # a bit for each user so far
    # A little-endian float64 for each, or nothing if they are those of the run before.
    Column("scores", LargeBinary, nullable=False),
)
# Of the stages whose past another one reads. A journal of revision 2 lacks it until it is written.
outputs = Table(
    "outputs",
    metadata,
    Column("round", Integer, primary_key=True),
    Column("stage", Text, primary_key=True),
    Column("nicks", LargeBinary, nullable=False),  # JSON
    Column("output", LargeBinary, nullable=False),  # safetensors, with a row for each nick
)
deliveries = Table(
    "deliveries",
    metadata,
    Column("round", Integer, primary_key=True),
    Column("run", Integer, primary_key=True),
    Column("tries", Integer, nullable=False),
    Column("done", Integer, nullable=False),
)
events = Table(
    "events",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("at", Float, nullable=False),
    Column("kind", Text, nullable=False),
    Column("round", Integer),
    Column("detail", Text, nullable=False),  # JSON
)
