"""The figures of a window. They quote no conversation beyond topics' names, so they can be posted to a channel."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from duckdb import DuckDBPyConnection
from pydantic import BaseModel

from collector.common.redaction.redactor import redact
from collector.store import Store, conversations, queries
from miner.mining.modes import modes
from miner.mining.progress import Progress, quiet
from miner.queue import case_queue
from schemas.mining import Mode
from schemas.selection import Selection

_COUNTS = """
    SELECT {group}, count(*), sum(turns), count(rating), count(*) FILTER (rating = 'negative'),
        count(*) FILTER (crashed)
    FROM (
        SELECT {group}, count(*) AS turns, min(user_feedback) AS rating, bool_or(crashed) AS crashed,
            min(started_at) AS began
        FROM ({turns}) WHERE {where} GROUP BY {group}, conversation_key
    ) GROUP BY {group} ORDER BY service, min(began), {group}
"""


class Traffic(BaseModel):
    """Counts of conversations, but for `turns`."""

    conversations: int = 0
    turns: int = 0
    rated: int = 0
    disliked: int = 0
    crashed: int = 0


class ServiceTraffic(Traffic):
    service: str
    before: Traffic | None  # None where the window before had none


class VersionTraffic(Traffic):
    service: str
    agent_version: str | None


class Digest(BaseModel):
    since: datetime
    until: datetime
    service: str | None
    environment: str | None
    traffic: list[ServiceTraffic]
    versions: list[VersionTraffic]  # oldest first, for services that state a version
    modes: list[Mode]
    cases_waiting: int
    oldest_case_at: datetime | None
    cases_queued: int
    cases_labelled: int
    scenarios_added: int
    complaints_waiting: int | None = None  # known only in the report of a scheduled sample


def _count(connection: DuckDBPyConnection, selection: Selection, *group: str) -> dict[tuple[str, ...], Traffic]:
    where, parameters = queries.condition(selection)
    query = _COUNTS.format(
        group=", ".join(group), where=where, turns=conversations.with_keys("internal.rated", "splits")
    )
    rows = connection.execute(query, parameters).fetchall()
    size = len(group)
    return {row[:size]: Traffic(**dict(zip(Traffic.model_fields, row[size:], strict=True))) for row in rows}


def _redact_name(store: Store, mode: Mode) -> Mode:
    """It may hold a tool or an argument that the model made up from the conversation."""
    return mode.model_copy(update={"name": redact(mode.name, store.settings.redaction)})


def digest(
    store: Store, selection: Selection, progress: Progress = quiet, on_fault: Callable[[str], None] | None = None
) -> Digest:
    """A selection with no start means the last week."""
    until = selection.until or datetime.now(UTC)
    since = selection.since or until - timedelta(days=7)
    service, environment = selection.service, selection.environment
    window = Selection(since, selection.until, service, environment)
    with store.query() as connection:
        connection.execute("CREATE TEMP TABLE splits AS FROM internal.splits")
        now = _count(connection, window, "service")
        before = _count(connection, Selection(since - (until - since), since, service, environment), "service")
        versions = _count(connection, window, "service", "agent_version")
    versioned = {name for name, version in versions if version}
    cases = case_queue.cases(store, None, service, environment)
    waiting = [case.created_at for case in cases if case.status == "open"]

    def within(moment: datetime | None) -> bool:
        return moment is not None and since <= moment <= until

    return Digest(
        since=since,
        until=until,
        service=service,
        environment=environment,
        traffic=[
            ServiceTraffic(service=key[0], before=before.get(key), **dict(now.get(key, Traffic())))
            for key in sorted(now.keys() | before.keys())
        ],
        versions=[
            VersionTraffic(service=name, agent_version=version, **dict(counts))
            for (name, version), counts in versions.items()
            if name in versioned
        ],
        modes=[_redact_name(store, mode) for mode in modes(store, window, progress, on_fault, first_are_new=True)],
        cases_waiting=len(waiting),
        oldest_case_at=min(waiting, default=None),
        cases_queued=sum(within(case.created_at) for case in cases),
        cases_labelled=sum(case.status == "labelled" and within(case.decided_at) for case in cases),
        scenarios_added=sum(within(case.exported_at) for case in cases),
    )
