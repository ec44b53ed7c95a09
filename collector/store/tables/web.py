"""Who is signed in to the page."""

from sqlalchemy import Column, Table, Text

from collector.store.tables.base import Moment, metadata

sessions = Table(
    "sessions",
    metadata,
    Column("digest", Text, primary_key=True),  # SHA-256 of the random id in the cookie
    Column("signed_in_at", Moment, nullable=False, index=True),
)
