"""Sign-ins that have not ended. They are in the catalog, so every process of the page sees the same ones."""

import hashlib
import secrets
from datetime import UTC, datetime, timedelta

from sqlalchemy import delete, insert, select

from collector.store import Store
from collector.store.tables.queue import sessions

MOST_SESSIONS = 10_000  # beyond this, the oldest end


def _digest(session_id: str) -> str:
    return hashlib.sha256(session_id.encode()).hexdigest()


def begin(store: Store) -> str:
    """Returns the new session's id."""
    session_id, now, began = secrets.token_urlsafe(24), datetime.now(UTC), sessions.c.signed_in_at
    surplus = select(sessions.c.digest).order_by(began.desc()).offset(MOST_SESSIONS - 1)
    expired = began < now - timedelta(days=store.settings.web.sign_in_days)
    with store.catalog.write() as db:
        db.execute(delete(sessions).where(expired | sessions.c.digest.in_(surplus)))
        db.execute(insert(sessions).values(digest=_digest(session_id), signed_in_at=now))
    return session_id


def is_live(store: Store, session_id: str) -> bool:
    with store.catalog.read() as db:
        return db.scalar(select(sessions.c.digest).filter_by(digest=_digest(session_id))) is not None


def end(store: Store, session_id: str) -> None:
    with store.catalog.write() as db:
        db.execute(delete(sessions).filter_by(digest=_digest(session_id)))
