"""Votes, and the turns they found."""

from sqlalchemy import Boolean, Column, Index, Integer, Table, Text, text

from collector.store.tables.base import UserKey, UserText, UtcDateTime, metadata

feedback = Table(
    "feedback",
    metadata,
    Column("id", UserKey, primary_key=True),
    Column("vote", Text, nullable=False),  # a Feedback, as JSON
    Column("trace_id", Text, index=True),
    Column("span_id", Text, index=True),
    Column("response_id", UserKey, index=True),
    Column("conversation_id", UserKey, index=True),
    Column("user_id", UserText),
    Column("retracted", Boolean, nullable=False),
    Column("given_at", UtcDateTime, nullable=False),
    Column("position", Integer, nullable=False),  # orders votes given at the same moment
    Column("polarity", Text),
    Column("rater", Text, nullable=False),
    Column("trajectory_id", Text, index=True),
    Column("matched_trace_id", Text, index=True),
    Column("matched_service", UserText),
    Column("matched_conversation_id", UserText),
    Column("stale", Integer, nullable=False),  # changes since it was last matched
    Column("covered_by", Text),  # why a complaint needs no case: a labelled one of its mode, or that mode's state
    Column("received_at", UtcDateTime),
    Index("ix_feedback_stale", "stale", sqlite_where=text("stale > 0")),
)
