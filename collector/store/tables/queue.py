"""The labelling queue, what sampling keeps beside it, and who is signed in to the page."""

from sqlalchemy import Boolean, Column, ForeignKey, Index, Integer, LargeBinary, Table, Text, UniqueConstraint, text

from collector.store.tables.base import UserKey, UserText, UtcDateTime, metadata

cases = Table(
    "cases",
    metadata,
    Column("case_id", Text, primary_key=True),
    Column("service", UserKey, nullable=False),
    Column("environment", UserText),
    Column("conversation_id", UserText),
    Column("conversation_key", UserKey, nullable=False),
    Column("trace_id", Text, nullable=False, index=True),
    Column("span_id", Text, nullable=False),
    Column("trajectory_id", Text, nullable=False, index=True),
    Column("focus_step", Integer),
    Column("reason", UserText, nullable=False),
    Column("origin", Text, nullable=False),
    Column("mode_id", Text),
    Column("status", Text, nullable=False),
    Column("created_at", UtcDateTime, nullable=False),
    Column("updated_at", UtcDateTime, nullable=False),
    Column("picked_id", Text, nullable=False, index=True),
    Column("version", Integer, nullable=False),
    Column("skipped_at", UtcDateTime),
    Column("decided_by", UserText),
    Column("decided_at", UtcDateTime),
    Column("dismissal", UserText),
    Column("duplicate_of", Text),
    Column("scenario_id", UserText),
    Column("exported_at", UtcDateTime),
    Column("own_mode_id", Text),  # as mined; `mode_id` follows merges
    UniqueConstraint("service", "conversation_key", "trace_id", "span_id"),
    Index("uq_cases_open", "service", "conversation_key", unique=True, sqlite_where=text("status = 'open'")),
)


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

sessions = Table(
    "sessions",
    metadata,
    Column("digest", Text, primary_key=True),  # SHA-256 of the random id in the cookie
    Column("signed_in_at", UtcDateTime, nullable=False, index=True),
)


def _of_a_case() -> Column[str]:
    return Column("case_id", Text, ForeignKey("cases.case_id", ondelete="CASCADE"), primary_key=True)


case_transcripts = Table(
    "case_transcripts",
    metadata,
    _of_a_case(),
    Column("request", UserText),  # with complaint, what a list shows without unpacking the body
    Column("complaint", UserText),
    Column("body", LargeBinary, nullable=False),
)

case_revisions = Table(
    "case_revisions",
    metadata,
    _of_a_case(),
    Column("version", Integer, primary_key=True),
    Column("action", Text, nullable=False),
    Column("made_by", UserText),
    Column("made_at", UtcDateTime, nullable=False),
    Column("standing", Text, nullable=False),  # JSON
    Column("label", Text),  # JSON
    Column("undoes_to", Integer),
)

case_claims = Table(
    "case_claims",
    metadata,
    _of_a_case(),
    Column("labeller", UserText, nullable=False),
    Column("expires_at", UtcDateTime, nullable=False),
)

unfinished_labels = Table(
    "unfinished_labels",
    metadata,
    _of_a_case(),
    Column("labeller", UserKey, primary_key=True),
    Column("version", Integer, nullable=False),
    Column("content", Text, nullable=False),  # JSON
    Column("saved_at", UtcDateTime, nullable=False),
)

proposals = Table(
    "proposals",
    metadata,
    _of_a_case(),
    Column("version", Integer, nullable=False),  # of the case
    Column("label", Text, nullable=False),  # JSON, in real values
    Column("note", UserText),
    Column("made_by", UserText, nullable=False),
    Column("origin", Text, nullable=False),
    Column("made_at", UtcDateTime, nullable=False),
)

findings = Table(
    "findings",
    metadata,
    Column("case_id", Text, ForeignKey(cases.c.case_id, ondelete="CASCADE"), primary_key=True),
    Column("body", Text, nullable=False),  # Findings, as JSON
)
