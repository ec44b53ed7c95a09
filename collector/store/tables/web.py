"""Who is signed in to the page."""

from sqlalchemy import Column, Table, Text

from collector.store.tables.base import UtcDateTime, metadata

sessions = Table(
    "sessions",
    metadata,
    Column("digest", Text, primary_key=True),  # SHA-256 of the random id in the cookie
    Column("signed_in_at", UtcDateTime, nullable=False, index=True),
)
