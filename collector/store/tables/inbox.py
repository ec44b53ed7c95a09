"""Requests that were acknowledged and are not yet sealed. On one machine they have a database of their own."""

from sqlalchemy import BigInteger, Column, LargeBinary, MetaData, Table, Text

from collector.store.tables.base import Serial, UtcDateTime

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
