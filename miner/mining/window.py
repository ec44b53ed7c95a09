"""A selection's edges as SQL."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from collector.store import duckdb_engine
from schemas.selection import Selection
from schemas.settings.miner import MiningSettings


def _moment(moment: datetime | None, otherwise: str) -> str:
    return f"{duckdb_engine.literal(moment.isoformat() if moment else otherwise)}::TIMESTAMPTZ"


def _scope(selection: Selection) -> str:
    stated = {"service": selection.service, "environment": selection.environment}
    tests = (f"{name} = {duckdb_engine.literal(value)}" for name, value in stated.items() if value is not None)
    return " AND ".join(tests) or "true"


class SqlWindow(NamedTuple):
    since: str
    until: str
    previous: str  # the start of the window before, where the two are compared
    memory: str
    scope: str
    backlog: str  # for a turn's service and environment, where the earliest sample's window began

    @classmethod
    def of(
        cls, selection: Selection, settings: MiningSettings, compare: bool = False, sampled: Sequence[Selection] = ()
    ) -> "SqlWindow":
        since, until = selection.since, selection.until or datetime.now(UTC)
        previous = since - (until - since) if since and compare else since
        memory = since and previous and min(previous, since - timedelta(days=settings.memory_days))
        start, before, first = (_moment(moment, "-infinity") for moment in (since, previous, memory))
        starts = (f"CASE WHEN {_scope(it)} THEN {_moment(it.since, '-infinity')} END" for it in sampled)
        backlog = f"least({', '.join([start, *starts])})"
        return cls(start, _moment(selection.until, "infinity"), before, first, _scope(selection), backlog)

    def holds(self, column: str) -> str:
        return f"({column} >= {self.since} AND {column} < {self.until})"

    def turns_from(self, start: str) -> str:
        return f"{self.scope} AND started_at >= {start} AND started_at < {self.until}"
