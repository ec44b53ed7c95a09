"""What has been erased, whose expired data was, and the copies that erasure cannot reach."""

from sqlalchemy import Column, Table, Text

from collector.store.tables.base import BinaryTraceId, UserKey, UtcDateTime, metadata

tombstones = Table(
    "tombstones",
    metadata,
    Column("digest", Text, primary_key=True),  # SHA-256 of `kind:id`
    Column("erased_at", UtcDateTime, nullable=False, index=True),
)

# Whose a trace and its conversation were, once retention has taken the spans or the trajectory that said so.
owners = Table(
    "owners",
    metadata,
    Column("trace_id", BinaryTraceId, primary_key=True),
    Column("owner", Text, primary_key=True),  # this and the next are digests, as in a tombstone
    Column("conversation", Text, primary_key=True, index=True),  # empty if it has none
    Column("started_at", UtcDateTime, nullable=False),  # or its arrival, if that is earlier
    Column("needed_at", UtcDateTime, nullable=False, index=True),  # when something was last known to depend on it
)

outside_copies = Table(
    "outside_copies",
    metadata,
    Column("path", UserKey, primary_key=True),
    Column("kind", Text, nullable=False),  # backup, snapshot, or the folder that a store was moved from
    Column("made_at", UtcDateTime, nullable=False),
)
