"""Whether the workers are getting on, as any process can tell from the store."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from schemas.settings.collector import WorkerSettings

PROGRESSED = "worker:progressed"  # marks, each an ISO time
FAILING_SINCE = "worker:failing_since"

_FAILING = timedelta(seconds=5)
_SILENT = timedelta(minutes=1)


def stuck_since(
    marked: Mapping[str, str], unsealed: datetime | None, unassembled: datetime | None, settings: WorkerSettings
) -> datetime | None:
    """None while there is no work that is due, or it is being done, however large the backlog."""
    now = datetime.now(UTC)
    if (failing := marked.get(FAILING_SINCE)) and now - datetime.fromisoformat(failing) > _FAILING:
        return datetime.fromisoformat(failing)
    waits = ((unsealed, settings.seal_seconds), (unassembled, settings.quiet_seconds + settings.seal_seconds))
    since = min((oldest + timedelta(seconds=wait) for oldest, wait in waits if oldest), default=now)
    if PROGRESSED in marked:
        since = max(since, datetime.fromisoformat(marked[PROGRESSED]))
    return since if now - since > _SILENT else None
