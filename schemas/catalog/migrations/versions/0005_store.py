"""Checksums of files, the quarantine, and vote ids that cannot collide."""

import json

import sqlalchemy as sa
from alembic import op

from schemas.catalog.base import UserKey

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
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
