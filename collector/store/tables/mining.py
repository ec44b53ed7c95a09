"""What sampling keeps."""

from sqlalchemy import Boolean, Column, ForeignKey, Integer, Table, Text

from collector.store.tables.base import UserText, UtcDateTime, metadata
from collector.store.tables.queue import cases

modes = Table(
    "modes",
    metadata,
    Column("mode_id", Text, primary_key=True),
    Column("service", UserText, nullable=False),
    Column("name", UserText, nullable=False),
    Column("size", Integer, nullable=False),  # in the last sample that saw it
    Column("complaints", Integer, nullable=False),
    Column("estimated", Boolean, nullable=False),
    Column("first_seen", UtcDateTime, nullable=False),
    Column("last_seen", UtcDateTime, nullable=False),
)

findings = Table(
    "findings",
    metadata,
    Column("case_id", Text, ForeignKey(cases.c.case_id, ondelete="CASCADE"), primary_key=True),
    Column("body", Text, nullable=False),  # Findings, as JSON
)
