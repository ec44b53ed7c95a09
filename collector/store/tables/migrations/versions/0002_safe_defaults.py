"""Votes by turn, sessions, owners of expired traces, checksums of files and the quarantine."""

import json
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from alembic import op

from collector.store.tables.base import UserKey

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _upgrade_votes()
    _add_sessions()
    _add_owners()
    _add_checksums_and_quarantine()


def _upgrade_votes() -> None:
    op.add_column("feedback", sa.Column("covered_by", sa.Text()))
    op.add_column("feedback", sa.Column("received_at", sa.DateTime()))
    _date_arrivals()
    _record_windows()
    # Have the votes matched and published again, under the new rules.
    op.execute("UPDATE feedback SET stale = stale + 1")
    op.execute("UPDATE marks SET value = CAST(CAST(value AS BIGINT) + 1 AS TEXT) WHERE name = 'changed:feedback'")


def _date_arrivals() -> None:
    votes = sa.table("feedback", sa.column("id"), sa.column("vote"), sa.column("received_at", sa.DateTime()))
    op.execute("UPDATE feedback SET received_at = given_at")
    db, arrivals = op.get_bind(), []
    for vote_id, text in db.execute(sa.select(votes.c.id, votes.c.vote)):
        with suppress(ValueError, KeyError):
            if (vote := json.loads(text))["timestamp"]:
                arrived = datetime.fromisoformat(vote["received_at"]).astimezone(UTC).replace(tzinfo=None)
                arrivals.append({"key": vote_id, "received_at": arrived})
    if arrivals:
        db.execute(votes.update().where(votes.c.id == sa.bindparam("key")), arrivals)


def _record_windows() -> None:
    """Earlier samples did not record theirs. Each service's first case dates its first, taken to be a week long."""
    cases = sa.table("cases", sa.column("service"), sa.column("origin"), sa.column("created_at", sa.DateTime()))
    firsts = sa.select(cases.c.service, sa.func.min(cases.c.created_at)).where(cases.c.origin != "manual")
    windows = [
        {"service": service, "since": (first.replace(tzinfo=UTC) - timedelta(days=7)).isoformat()}
        for service, first in op.get_bind().execute(firsts.group_by(cases.c.service))
    ]
    if windows:
        marks = sa.table("marks", sa.column("name"), sa.column("value"))
        op.execute(marks.insert().values(name="sample:windows", value=json.dumps(windows)))


def _add_sessions() -> None:
    op.create_table(
        "sessions",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("signed_in_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_sessions")),
    )
    op.create_index(op.f("ix_sessions_signed_in_at"), "sessions", ["signed_in_at"], unique=False)


def _add_owners() -> None:
    op.create_index(op.f("ix_tombstones_erased_at"), "tombstones", ["erased_at"], unique=False)
    op.create_table(
        "owners",
        sa.Column("trace_id", sa.LargeBinary(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("conversation", sa.Text(), nullable=False),
        sa.Column("started_at", sa.DateTime(), nullable=False),
        sa.Column("needed_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("trace_id", "owner", "conversation", name=op.f("pk_owners")),
    )
    op.create_index(op.f("ix_owners_conversation"), "owners", ["conversation"], unique=False)
    op.create_index(op.f("ix_owners_needed_at"), "owners", ["needed_at"], unique=False)


def _add_checksums_and_quarantine() -> None:
    op.add_column("files", sa.Column("plain_bytes", sa.BigInteger()))
    for name in ("sha256", "stamp", "damage"):
        op.add_column("files", sa.Column(name, sa.Text()))
    op.add_column("files", sa.Column("checked_at", sa.DateTime()))
    op.create_table(
        "quarantine",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), autoincrement=False, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("received_at", sa.DateTime(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("fatal", sa.Boolean(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_quarantine")),
    )
    _escape_vote_ids()


def _escape_vote_ids() -> None:
    """Only the vote itself says whether the symbol for NUL in its key stood for NUL or for itself."""
    db, votes = op.get_bind(), sa.table("feedback", sa.column("id", sa.Text()), sa.column("vote", sa.Text()))
    affected = sa.select(votes).where(votes.c.id.contains("\u2400") | votes.c.id.contains("\uffff"))
    # Longest first: a new key is longer than its old one, and may be another's old one.
    for key, vote in db.execute(affected.order_by(sa.func.length(votes.c.id).desc())).all():
        db.execute(sa.update(votes).where(votes.c.id == key).values(id=sa.literal(json.loads(vote)["id"], UserKey())))
