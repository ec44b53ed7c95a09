"""Sorts all of a window's conversations into groups in SQL, and draws from each those to read in full."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from duckdb import DuckDBPyConnection

from collector.store import queries
from miner.mining.complaints import TURNS_AFTER, TURNS_BEFORE
from miner.mining.prefilter import find_signs
from miner.mining.signals.custom import Matches
from miner.mining.window import SqlWindow
from miner.tools.effects import Effects
from schemas.settings.miner import MiningSettings
from schemas.trajectory import Verdict

Period: TypeAlias = Literal["current", "previous", "earlier"]

LEAD_IN = "INTERVAL 6 HOUR"
FEW_TURNS = 1500  # more are in nearly every row group of their time


class Complaint(NamedTuple):
    trajectory_id: str
    on_conversation: bool  # the vote named no turn, so this is only the last one before it
    comment: str | None


@dataclass(slots=True)
class SampledConversation:
    """A conversation, or the stretch of a long thread that the window is about."""

    service: str
    environment: str | None
    conversation_id: str | None
    turn_ids: list[str]
    began: float  # seconds since the epoch
    ended: float
    period: Period
    in_window: bool
    rating: Verdict | None  # users' own, on any turn
    liked: bool  # on some turn
    verdict: Verdict | None  # what to learn from: a labeller's decision, or else the rating of these turns
    complaint: Complaint | None  # one in its period
    pending: bool  # the complaint is in the window or overdue, and no case has answered it
    overdue: bool  # the complaint is left over from before the window
    late: bool  # the turn that it is about is from before the window
    case: Literal["open", "labelled", "dismissed"] | None
    fresh_ids: list[str]  # its turns in the window
    lot: float  # a seeded draw from 0 to 1
    weight: float  # how many conversations it stands for
    typical: bool  # False for a suspect drawn beyond the rate of ordinary runs, which would bias what is learned


def _threads_sql(window: SqlWindow, seed: int) -> str:
    """Each conversation with its most pressing complaint and its rarest sign."""
    return f"""
        CREATE TEMP TABLE threads AS
        WITH handled AS (
            SELECT thread, bool_or(status = 'open') AS is_open, arg_max(status, created_at) AS status,
                arg_max(origin, created_at) AS origin
            FROM queued GROUP BY thread
        ), pressing AS (
            SELECT DISTINCT ON (thread) * FROM complaints ORDER BY thread, pending DESC, overdue, current DESC, position
        ), rarest AS (
            SELECT DISTINCT ON (thread) thread, sign, tool, position AS sign_position
            FROM signs JOIN turns USING (id)
            ORDER BY thread, count(*) OVER (PARTITION BY service, sign, tool), sign, tool, position
        ), summed AS (
            SELECT thread, min(service) AS service, min(conversation_id) AS conversation_id,
                md5_number_lower('{seed} ' || min(conversation_key)) / 2 ** 64 AS lot,
                min(rating) AS rating, coalesce(max(rating) = 'positive', false) AS liked,
                arg_max(position, position) FILTER (started_at < {window.until}) AS last,
                max(started_at) FILTER (started_at < {window.until}) AS last_at, max(arrived_at) AS arrived_at,
                bool_or({window.holds("started_at")}) AS active
            FROM turns LEFT JOIN votes USING (id) GROUP BY thread
        )
        SELECT s.* EXCLUDE (arrived_at), sign, tool, c.id AS complaint, c.on_conversation, c.comment,
            coalesce(c.pending, false) AS pending, coalesce(c.overdue, false) AS overdue,
            coalesce(c.current AND c.started_at < {window.since}, false) AS late,
            CASE WHEN h.is_open THEN 'open' ELSE h.status END AS status, h.origin,
            active OR coalesce(c.current, false) AS in_window,
            CASE WHEN coalesce(c.current, active) THEN 'current'
                 WHEN c.id IS NOT NULL OR last_at >= {window.previous} THEN 'previous' ELSE 'earlier' END AS period,
            CASE WHEN c.id IS NOT NULL AND (h.thread IS NULL OR c.pending AND NOT h.is_open) THEN 'complaint'
                 WHEN c.id IS NOT NULL THEN 'answered'
                 WHEN s.rating IS NOT NULL OR h.status IS NOT NULL THEN 'rated' ELSE 'plain' END AS kind,
            greatest(coalesce(c.position, last) - {TURNS_BEFORE}, CASE WHEN c.pending THEN c.after END) AS after,
            greatest(
                coalesce(c.position + {TURNS_AFTER}, last),
                CASE WHEN sign_position <= c.position + {TURNS_BEFORE} THEN sign_position END
            ) AS through,
            least(coalesce(c.started_at, last_at), {window.previous}) - {LEAD_IN} AS not_before
        FROM summed s LEFT JOIN pressing c USING (thread) LEFT JOIN handled h USING (thread)
        LEFT JOIN rarest USING (thread)
        WHERE c.id IS NOT NULL OR greatest(last_at, s.arrived_at) >= {window.memory};
    """


def _drawn_sql(most: int) -> str:
    """Every group of every service gets its share of the reading, and what a small one leaves goes to the others.

    A sign makes a group of its own whatever the rating, and its share is split by tool, so that what is common hides
    nothing rare. Where there are too many tools for that, the rarest stay together.
    """
    group = "service, period, kind, late, sign"
    return f"""
        CREATE TEMP TABLE drawn AS
        WITH parts AS (
            SELECT service, sign, tool,
                least(row_number() OVER (ORDER BY count(*) DESC, service, sign, tool), {most // 16}) AS part
            FROM threads WHERE sign IS NOT NULL GROUP BY service, sign, tool
        ), placed AS (
            SELECT thread, {group}, part, lot, row_number() OVER (PARTITION BY {group}, part ORDER BY lot) AS place,
                CASE WHEN sign IS NOT NULL THEN if(kind = 'complaint', 4, 1) / count(DISTINCT part) OVER signed
                     ELSE CASE kind WHEN 'complaint' THEN 8 WHEN 'plain' THEN 6 ELSE 3 END END
                    * CASE period WHEN 'current' THEN 3 WHEN 'previous' THEN 2 ELSE 1 END AS share
            FROM threads LEFT JOIN parts USING (service, sign, tool) WINDOW signed AS (PARTITION BY {group})
        ), chosen AS (
            SELECT *, row_number() OVER (ORDER BY (place - 1) / share, lot) <= {most} OR place = 1 AS read FROM placed
        ), rated AS (
            SELECT *, count(*) OVER groups AS size, avg(read::INTEGER) OVER groups AS rate FROM chosen
            WINDOW groups AS (PARTITION BY {group}, part)
        )
        SELECT thread, read, 1 / rate AS weight, sign IS NULL OR place <= ceil(
            size * coalesce(min(rate) FILTER (sign IS NULL) OVER (PARTITION BY service, period, kind, late), 1)
        ) AS typical FROM rated
    """


def _older_turns(connection: DuckDBPyConnection, window: SqlWindow) -> str:
    """SQL that holds for the turns from before the window whose conversation has a complaint in it."""
    older = f"SELECT id FROM turns SEMI JOIN complaints USING (thread) WHERE started_at < {window.previous}"
    ids = [id_ for (id_,) in connection.execute(f"{older} LIMIT {FEW_TURNS + 1}").fetchall()]
    if len(ids) <= FEW_TURNS:
        return queries.only(connection, ids)
    return f"started_at >= (SELECT min(started_at) FROM complaints) - {LEAD_IN} AND id IN ({older})"


def _from_row(row: dict[str, Any]) -> SampledConversation:
    complaint = row["complaint"] and Complaint(row["complaint"], row["on_conversation"], row["comment"])
    verdict = row["turns_rating"]
    if not row["pending"] and row["status"] == "labelled":
        verdict = "negative"
    elif not row["pending"] and row["status"] == "dismissed":  # a labeller saw nothing to test in it
        verdict = "positive" if row["origin"] == "silent" else None
    fields = {name: row[name] for name in SampledConversation.__slots__ if name in row}
    fields.update(complaint=complaint, verdict=verdict, case=row["status"])
    return SampledConversation(**fields)


class StratifiedSample:
    """It builds on the tables of `complaints.find`, and lives as long as its connection."""

    def __init__(
        self, connection: DuckDBPyConnection, window: SqlWindow, settings: MiningSettings, own: Matches
    ) -> None:
        self._connection, self._window = connection, window
        find_signs(
            connection, [window.turns_from(window.previous), _older_turns(connection, window)], Effects(settings), own
        )
        connection.execute(_threads_sql(window, settings.seed))
        connection.execute(_drawn_sql(settings.read_limit))

    def count(self, where: str, table: Literal["threads", "complaints"] = "threads") -> int:
        return int(self._connection.execute(f"SELECT count(*) FROM {table} WHERE {where}").fetchall()[0][0])

    def drawn(self) -> list[SampledConversation]:
        """The conversations to read, in seeded order."""
        return self._subjects("SELECT thread FROM drawn WHERE read")

    def rest(self, size: int) -> Iterator[list[SampledConversation]]:
        """The window's other conversations, in batches that are close in time."""
        self._connection.execute("""
            CREATE TEMP TABLE rest AS SELECT thread, row_number() OVER (ORDER BY last_at, lot) - 1 AS place
            FROM threads JOIN drawn USING (thread) WHERE in_window AND NOT read
        """)
        batch = 0
        while subjects := self._subjects(f"SELECT thread FROM rest WHERE place // {size} = {batch}"):
            yield subjects
            batch += 1

    def _subjects(self, threads: str) -> list[SampledConversation]:
        found = self._connection.execute(f"""
            WITH stretches AS (
                SELECT thread, list(id ORDER BY position) AS turn_ids, arg_max(environment, position) AS environment,
                    coalesce(list(id ORDER BY position) FILTER ({self._window.holds("started_at")}), []) AS fresh_ids,
                    epoch(min(started_at)) AS began, epoch(max(started_at)) AS ended, min(v.rating) AS turns_rating
                FROM turns JOIN threads USING (thread) LEFT JOIN votes v USING (id)
                WHERE thread IN ({threads}) AND position > after AND position <= through AND started_at >= not_before
                GROUP BY thread
            )
            SELECT * EXCLUDE (last_at, not_before)
            FROM stretches JOIN threads USING (thread) JOIN drawn USING (thread) ORDER BY lot, service
        """)
        names = [column[0] for column in found.description]
        return [_from_row(dict(zip(names, row, strict=True))) for row in found.fetchall()]
