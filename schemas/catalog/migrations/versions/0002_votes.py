"""Votes replace by turn, and complaints wait for room in the queue."""

import json
from datetime import UTC, timedelta

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("feedback", sa.Column("covered_by", sa.Text()))
    # Have the votes matched and published again, under the new rules.
    op.execute("UPDATE feedback SET stale = stale + 1")
    op.execute("UPDATE marks SET value = CAST(CAST(value AS BIGINT) + 1 AS TEXT) WHERE name = 'changed:feedback'")
    # Earlier samples did not record their windows. Each service's first case dates its first, of the usual week.
    cases = sa.table("cases", sa.column("service"), sa.column("origin"), sa.column("created_at", sa.DateTime()))
    firsts = sa.select(cases.c.service, sa.func.min(cases.c.created_at)).where(cases.c.origin != "manual")
    windows = [
        {"service": service, "since": (first.replace(tzinfo=UTC) - timedelta(days=7)).isoformat()}
        for service, first in op.get_bind().execute(firsts.group_by(cases.c.service))
    ]
    if windows:
        marks = sa.table("marks", sa.column("name"), sa.column("value"))
        op.execute(marks.insert().values(name="sample:windows", value=json.dumps(windows)))
