"""What the queue view shows besides its cases."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sqlalchemy import func, select

from collector.common.text import counted
from collector.store import Store, queries
from collector.store.tables.queue import cases
from miner.mining.complaints import count_waiting_conversations
from miner.mining.explain_empty import no_conversations
from miner.queue import case_queue
from miner.reports.filters import QueueFilter, Scope, WindowFilter
from schemas.case import QueueEntry

PAGE_SIZE = 200


class QueuePage(NamedTuple):
    entries: list[QueueEntry]
    more: bool


def list_cases(store: Store, wanted: QueueFilter) -> QueuePage:
    end, status = wanted.page * PAGE_SIZE, None if wanted.status == "all" else wanted.status
    found = case_queue.entries(
        store, status, wanted.service, wanted.environment, mode_id=wanted.mode_id, search=wanted.search, limit=end + 1
    )
    return QueuePage(found[end - PAGE_SIZE : end], more=len(found) > end)


def scopes(store: Store) -> tuple[list[str], list[str]]:
    """The services and the environments that have cases."""
    with store.catalog.read() as db:
        rows = db.execute(select(cases.c.service, cases.c.environment).distinct()).all()
    return sorted({row.service for row in rows}), sorted({row.environment for row in rows if row.environment})


def count_decided_this_week(store: Store, scope: Scope) -> int:
    lately = cases.c.decided_at >= datetime.now(UTC) - timedelta(days=7)
    with store.catalog.read() as db:
        return (
            db.scalar(select(func.count()).where(lately, *case_queue.matching(None, scope.service, scope.environment)))
            or 0
        )


def count_unexported(store: Store) -> int:
    with store.catalog.read() as db:
        return db.scalar(select(func.count()).where(cases.c.status == "labelled", cases.c.exported_at.is_(None))) or 0


def why_empty(store: Store, window: WindowFilter) -> str:
    """Why no case is open, and what would bring some."""
    where, parameters = queries.condition(window.selection)
    query = f"SELECT count(*), count(user_feedback) FROM internal.rated WHERE {where}"
    with store.query(public=False) as duck:
        runs, rated = duck.execute(query, parameters).fetchall()[0]
    lately = f"in the last {window.days:g} days"
    if waiting := count_waiting_conversations(store, window.selection):
        disliked = counted(waiting, "conversation")
        return f"{disliked} got a thumbs-down that no case covers. Press “Sample now” to queue the best."
    if not runs:
        return no_conversations(store, window.selection).replace("raise --days", "sample a longer period")
    if not rated:
        return (
            f"None of the {counted(runs, 'run')} {lately} has feedback from a user. Have your app send it to "
            "`POST /v1/feedback`. Until then, “Sample now” looks for runs that clearly failed."
        )
    return f"No thumbs-down {lately} is waiting for a case. “Sample now” also looks for failures that nobody rated."
