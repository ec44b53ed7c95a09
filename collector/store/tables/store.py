"""The inbox, where each trace's spans and trajectories are, and what remains to be done with them."""

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, LargeBinary, MetaData, Table, Text, text

from collector.store.tables.base import BinaryTraceId, Serial, UserText, UtcDateTime, metadata

files = Table(
    "files",
    metadata,
    Column("name", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("rows", BigInteger, nullable=False),
    Column("bytes", BigInteger, nullable=False),
    Column("oldest", UtcDateTime),  # of its rows, for retention
    Column("newest", UtcDateTime),
    Column("created_at", UtcDateTime, nullable=False),
    Column("retired_at", UtcDateTime),
    Column("plain_bytes", BigInteger),  # roughly, once decompressed. Where it is null, compaction measures it
    Column("sha256", Text),  # a file of format 0001 has none until it has been read through
    Column("stamp", Text),  # changes whenever the file is touched, so that only then it needs to be read
    Column("damage", Text),  # missing, changed or unreadable
    Column("checked_at", UtcDateTime),  # when it was last read through, or first found damaged
)

# Acknowledged requests, or the parts of them, that could not be sealed.
quarantine = Table(
    "quarantine",
    metadata,
    Column("id", Serial, primary_key=True, autoincrement=False),  # a hash, as a crash may have it set aside twice
    Column("kind", Text, nullable=False),
    Column("received_at", UtcDateTime, nullable=False),
    Column("reason", Text, nullable=False),
    Column("fatal", Boolean, nullable=False),  # it kills the process that seals it
    Column("body", LargeBinary, nullable=False),
)

# Traces name batches, not files, so that compaction changes a few rows here and none there.
batches = Table(
    "batches",
    metadata,
    Column("batch", Serial, primary_key=True, autoincrement=False),
    Column("file", Text, nullable=False, index=True),
)

traces = Table(
    "traces",
    metadata,
    Column("trace_id", BinaryTraceId, primary_key=True),
    Column("raw_batches", Text, nullable=False),  # separated by spaces
    Column("raw_bytes", BigInteger, nullable=False),
    Column("received_at", UtcDateTime, nullable=False),  # of its latest record
    Column("dirty_at", UtcDateTime),
    Column("attempts", Integer, nullable=False),  # at assembling it, that never finished
    Column("batch", BigInteger),  # that holds its present trajectories
    Column("service", UserText, nullable=False),
    Column("spans", Integer),
    Column("dialects", Text),  # separated by spaces
    Column("state", Text, nullable=False),  # waiting, assembled, no_agent_work, set_aside or expired
    Column("reason", Text),  # why it was set aside
    Index("ix_traces_dirty", "dirty_at", sqlite_where=text("dirty_at IS NOT NULL")),
    Index("ix_traces_set_aside", "reason", sqlite_where=text("reason IS NOT NULL")),
    sqlite_with_rowid=False,
)

# Traces that share a key may be one run, and are assembled together.
links = Table(
    "links",
    metadata,
    Column("key", LargeBinary, primary_key=True),
    Column("trace_id", BinaryTraceId, primary_key=True, index=True),
    sqlite_with_rowid=False,
)

# Trajectory rows that a later version replaced, until compaction drops them.
superseded = Table(
    "superseded",
    metadata,
    Column("batch", BigInteger, primary_key=True),
    Column("trace_id", BinaryTraceId, primary_key=True),
    sqlite_with_rowid=False,
)

# Small named values, such as how far publishing has come.
marks = Table("marks", metadata, Column("name", Text, primary_key=True), Column("value", Text, nullable=False))

# Requests that were acknowledged and are not yet sealed. On one machine they have a database of their own.
inbox_metadata = MetaData()
inbox = Table(
    "inbox",
    inbox_metadata,
    Column("id", Serial, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("received_at", UtcDateTime, nullable=False),
    Column("size", BigInteger, nullable=False),  # what it takes up in a batch: at least its size before compression
    Column("body", LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)
