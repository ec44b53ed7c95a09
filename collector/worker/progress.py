"""Whether the workers are getting on, as any process can tell from the store."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection

from collector.store import state
from schemas.settings.collector import WorkerSettings

PROGRESSED, FAILING_SINCE = "worker:progressed", "worker:failing_since"  # each an ISO time
FAULT = "worker:fault"

_FAILING = timedelta(seconds=5)
_SILENT = timedelta(minutes=1)


def note_progress(db: Connection) -> None:
    state.write(db, PROGRESSED, datetime.now(UTC).isoformat())


def clear_fault(db: Connection) -> None:
    for name in (FAULT, FAILING_SINCE):
        state.write(db, name, "")


def stuck_since(
    marked: Mapping[str, str], unsealed: datetime | None, unassembled: datetime | None, settings: WorkerSettings
) -> datetime | None:
    """None while no work is due, or the work is being done, however large the backlog."""
    now = datetime.now(UTC)
    if (failing := marked.get(FAILING_SINCE)) and now - datetime.fromisoformat(failing) > _FAILING:
        return datetime.fromisoformat(failing)
    waits = ((unsealed, settings.seal_seconds), (unassembled, settings.quiet_seconds + settings.seal_seconds))
    since = min((oldest + timedelta(seconds=wait) for oldest, wait in waits if oldest), default=now)
    if PROGRESSED in marked:
        since = max(since, datetime.fromisoformat(marked[PROGRESSED]))
    return since if now - since > _SILENT else None
