"""Votes replace by turn, and complaints wait for room in the queue."""

import json
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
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
