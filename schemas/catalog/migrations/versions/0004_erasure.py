"""Whose expired traces were, so that erasure can still follow them."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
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
