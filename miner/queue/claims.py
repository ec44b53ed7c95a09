"""Who is working on a case. A claim keeps it from being handed to anyone else; it forbids no edit."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, or_, select

from collector.store import Store
from collector.store.tables.queue import case_claims, cases
from miner.queue.case_queue import QUEUE_ORDER, matching
from miner.queue.records import read_case
from schemas.case import Case, Claim

CLAIM_LASTS = timedelta(minutes=15)


def claim(store: Store, case_id: str, *, by: str) -> Claim:
    """Take or renew a case. Returns the claim that stands, which is another person's if they were first."""
    with store.catalog.write() as db:
        read_case(db, case_id)
        _take(store, db, case_id, by)
        row = db.execute(select(case_claims).where(case_claims.c.case_id == case_id)).one()
    return Claim.model_validate(row._asdict())


def claim_next(
    store: Store,
    *,
    by: str,
    service: str | None = None,
    environment: str | None = None,
    mode_id: str | None = None,
    excluding: Collection[str] = (),
) -> Case | None:
    """Take the first open case that nobody else holds. One that this person already holds comes first."""
    own = case_claims.c.labeller == by
    query = (
        select(cases.c.case_id)
        .outerjoin(case_claims)
        .where(*matching("open", service, environment, mode_id), cases.c.case_id.not_in(excluding))
        .where(or_(case_claims.c.case_id.is_(None), own, case_claims.c.expires_at <= datetime.now(UTC)))
        .order_by(own.is_(True).desc(), *QUEUE_ORDER)
    )
    with store.catalog.write() as db:
        for case_id in db.scalars(query).all():
            if _take(store, db, case_id, by):
                return read_case(db, case_id)
    return None


def _take(store: Store, db: Connection, case_id: str, by: str) -> bool:
    now = datetime.now(UTC)
    held = {"labeller": by, "expires_at": now + CLAIM_LASTS}
    free = or_(case_claims.c.labeller == by, case_claims.c.expires_at <= now)
    insert = store.catalog.insert(case_claims).values(case_id=case_id, **held)
    taken = db.scalar(
        insert.on_conflict_do_update(index_elements=["case_id"], set_=held, where=free).returning(case_claims.c.case_id)
    )
    if taken:
        # A person works on one case at a time, so browsing the queue does not lock it up.
        db.execute(case_claims.delete().where(case_claims.c.labeller == by, case_claims.c.case_id != case_id))
    return taken is not None


def release(store: Store, case_id: str, *, by: str) -> None:
    with store.catalog.write() as db:
        db.execute(case_claims.delete().where(case_claims.c.case_id == case_id, case_claims.c.labeller == by))
