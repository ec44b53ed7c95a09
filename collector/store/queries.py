"""Trajectories and feedback, read back from the store."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection
from sqlalchemy import select

from collector.store import Store, conversations, duckdb_engine, rows
from collector.store.tables.store import batches, traces
from schemas.feedback import StoredFeedback
from schemas.jsontext import loads
from schemas.selection import Selection
from schemas.trajectory import Anchor, Trajectory

_ID = re.compile("[0-9a-f]{32}(-[0-9a-f]{16})?")


def condition(selection: Selection) -> tuple[str, list[Any]]:
    """SQL and parameters that hold for the selected rows of `trajectories`, `steps` or `tool_calls`."""
    tests = {
        "started_at >= ?": selection.since,
        "started_at < ?": selection.until,
        "service = ?": selection.service,
        "environment = ?": selection.environment,
    }
    stated = {test: value for test, value in tests.items() if value is not None}
    return " AND ".join(stated) or "true", list(stated.values())


def trajectories(store: Store, selection: Selection, without: Collection[str] = ()) -> Iterator[Trajectory]:
    """In start order. Fields named in `without` are left unread, and have their defaults."""
    with store.query(public=False) as connection:
        yield from _fetch(connection, *condition(selection), without)


def by_ids(store: Store, ids: Iterable[str], without: Collection[str] = ()) -> list[Trajectory]:
    """The trajectories that now have these ids, in start order."""
    with store.query(public=False) as connection:
        return list(_fetch(connection, ids_condition(connection, ids), [], without))


def by_starts(store: Store, starts: Mapping[str, str], without: Collection[str] = ()) -> list[Trajectory]:
    """As `by_ids`, for a caller that has each id's `started_at` as text. That spares reading every id in the store."""
    if not starts:
        return []
    with store.query(public=False) as connection:
        return list(
            _fetch(connection, f"{among('id', starts)} AND {among('started_at', starts.values())}", [], without)
        )


def ids_condition(connection: DuckDBPyConnection, ids: Iterable[str]) -> str:
    """SQL that holds for these trajectories. It names their times, by which DuckDB skips row groups as ids cannot."""
    listed = among("id", ids)
    times = connection.execute(f"SELECT DISTINCT started_at::VARCHAR FROM internal.trajectories WHERE {listed}")
    return f"{listed} AND {among('started_at', (time for (time,) in times.fetchall()))}"


def find(store: Store, reference: str) -> Trajectory | None:
    """The trajectory with this id or retired id, or the last one in the trace with this id."""
    reference = reference.strip().lower()
    if not _ID.fullmatch(reference):
        return None
    anchor = Anchor.of(reference)
    with store.catalog.read() as db:
        holder = select(batches.c.file).join(traces, traces.c.batch == batches.c.batch)
        if not db.scalar(holder.where(traces.c.trace_id == anchor.trace_id)):
            return None
    with store.query(public=False) as connection:
        query = "SELECT id FROM internal.trajectories WHERE list_contains(trace_ids, ?)"
        ids = [id_ for (id_,) in connection.execute(query, [anchor.trace_id]).fetchall()]
        runs = list(_fetch(connection, among("id", ids), []))
    return next((run for run in runs if anchor.span_id in run.span_ids), runs[-1] if runs else None)


class ConversationOutline(NamedTuple):
    """A conversation's key, and the ids of its turns in start order."""

    key: str
    ids: list[str]


def outlines(store: Store, turns: Sequence[Trajectory]) -> list[ConversationOutline]:
    """The conversation that each turn is in."""
    found: dict[str, ConversationOutline] = {}
    if named := {turn.conversation_id for turn in turns if turn.conversation_id}:
        marks = ", ".join(f"${place + 1}" for place in range(len(named)))  # an id may hold a NUL, which SQL text cannot
        source = f"(FROM internal.trajectories WHERE conversation_id IN ({marks}))"
        query = f"""
            SELECT conversation_key, list(id ORDER BY started_at, id) FROM ({conversations.with_keys(source)})
            GROUP BY service, conversation_key HAVING bool_or({among("id", (turn.id for turn in turns))})"""
        with store.query(public=False) as connection:
            for outline in map(ConversationOutline._make, connection.execute(query, list(named)).fetchall()):
                found |= dict.fromkeys(outline.ids, outline)
    return [found.get(turn.id) or ConversationOutline(turn.id, [turn.id]) for turn in turns]


def conversation(store: Store, turn: Trajectory) -> list[Trajectory]:
    """Every turn of the conversation that `turn` is in."""
    [outline] = outlines(store, [turn])
    return (outline.ids != [turn.id] and by_ids(store, outline.ids)) or [turn]


def feedback_on(store: Store, trajectory_ids: Iterable[str]) -> list[StoredFeedback]:
    """Every vote that found one of these turns, standing or not, oldest first."""
    meaning = ("trajectory_id", "polarity", "rater", "standing", "retracted")
    query = f"SELECT vote, {', '.join(meaning)} FROM internal.feedback WHERE {among('trajectory_id', trajectory_ids)}"
    with store.query(public=False) as connection:
        found = connection.execute(query + " ORDER BY given_at, id").fetchall()
    return [StoredFeedback(**loads(vote) | dict(zip(meaning, rest, strict=True))) for vote, *rest in found]


def among(column: str, values: Iterable[str]) -> str:
    # Written out, not bound: DuckDB then applies it while it scans, and leaves the wide columns of other rows unread.
    listed = ", ".join(map(duckdb_engine.literal, values))
    return f"{column} IN ({listed})" if listed else "false"


def _fetch(
    connection: DuckDBPyConnection, where: str, parameters: list[Any], without: Collection[str] = ()
) -> Iterator[Trajectory]:
    columns = [name for name in (*rows.FIELDS, "user_feedback") if name not in without]
    listed = ", ".join(columns)
    connection.execute(f"SELECT {listed} FROM internal.rated WHERE {where} ORDER BY started_at, id", parameters)
    decoder = rows.Decoder(columns)
    while found := connection.fetchmany(256):
        yield from map(decoder.trajectory, found)
