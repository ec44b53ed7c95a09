"""Lists and searches runs. It reads from the newest back, and stops once it has a page."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple, TypeAlias

from duckdb import DuckDBPyConnection
from pydantic import BaseModel, Field

from collector.store import Store, conversations, periods, queries
from collector.store.duckdb_engine import literal
from miner.reports.filters import Scope, TrajectoryFilter
from miner.reports.search_terms import Term, read_terms
from miner.reports.traffic import VERSION
from schemas.jsontext import dumps
from schemas.selection import Selection
from schemas.trajectory import Gap, Outcome, Verdict

PAGE_SIZE = 50
EXCERPT = 300

Place: TypeAlias = Literal["id", "messages", "feedback", "steps", "other_turns"]

_SHOWN = {
    "all": "true",
    "negative": "user_feedback = 'negative'",
    "positive": "user_feedback = 'positive'",
    "unrated": "user_feedback IS NULL",
    "failed": "(crashed OR outcome = 'failed')",
}
_OWNERS = ("user_id", "conversation_id")
_RUN_ID = re.compile("[0-9a-f]{8,32}|[0-9a-f]{32}-[0-9a-f]{1,16}")  # or enough of its start not to fit by chance
# Without the ids, counts and times that steps also hold.
_CALL = {"name": "VARCHAR", "args": "VARCHAR"}
_SAID = [{"content": "VARCHAR", "error": "VARCHAR", "output": "VARCHAR", "tool_calls": [_CALL]}]
_STEP_TEXT = f"""array_to_string([
    concat_ws(chr(0), s.content, s.error, s.output,
        array_to_string([concat(c.name, ' ', c.args) FOR c IN s.tool_calls], ' '))
    FOR s IN from_json(steps, {literal(dumps(_SAID))})], chr(0))"""
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class RunSummary(BaseModel):
    """A trajectory as a list shows it."""

    id: str
    service: str
    environment: str | None
    conversation_id: str | None
    user_id: str | None
    started_at: datetime
    user_message: str | None
    final_response: str | None
    total_steps: int
    outcome: Outcome
    crashed: bool
    user_feedback: Verdict | None
    content_off: bool
    found_in: list[Place] = Field(default_factory=list)  # where the words of a search are


class RunPage(NamedTuple):
    runs: list[RunSummary]
    more: bool  # whether there is another page
    by_id: bool = False  # the search is a user's or a conversation's id, so no text was searched
    complete: bool = True  # false if it stopped at `most_read`, before the page was full


class _Hit(NamedTuple):
    """A run that has one of the terms, or passes the filters."""

    id: str
    micros: int
    conversation: int
    shown: bool
    places: Sequence[Place | None]  # of each term


def search_runs(store: Store, wanted: TrajectoryFilter, most_read: int | None = None) -> RunPage:
    """A page of runs, newest first. With `most_read`, a search of text gives up after about so many runs."""
    terms, selection, shown = read_terms(wanted.search), wanted.selection, _shown(wanted)
    skipped, enough = (wanted.page - 1) * PAGE_SIZE, wanted.page * PAGE_SIZE + 1
    owned = _runs_under_id(store, terms, selection, shown, enough)
    found, complete, matcher = owned or [], True, _Matcher(len(terms))
    for period, newer_runs in periods.newest_first(store, selection) if owned is None else ():
        if terms and most_read is not None and newer_runs >= most_read:
            complete = False
            break
        with store.query(public=False, during=period) as connection:
            hits = _hits(connection, period, shown, terms) if terms else _latest(connection, period, shown, enough)
            for hit in filter(None, map(matcher.take, hits)):
                found.append(hit)
                if len(found) == enough:
                    break
        if len(found) == enough:
            break
    page = _summaries(store, found[skipped : skipped + PAGE_SIZE])
    return RunPage(page, len(found) == enough, owned is not None, complete)


def content_is_off(store: Store, scope: Scope) -> bool:
    """Whether the latest run came without its text."""
    latest = search_runs(store, TrajectoryFilter(service=scope.service, environment=scope.environment)).runs[:1]
    return any(run.content_off for run in latest)


def _shown(wanted: TrajectoryFilter) -> str:
    version = f" AND hex({VERSION}) = '{wanted.version.encode().hex().upper()}'" if wanted.version else ""
    return f"coalesce({_SHOWN[wanted.show]}{version}, false)"


def _has_id(term: Term) -> str:
    text = f"lower(decode(unhex('{term.text.encode().hex()}')))"  # it may hold a NUL, which SQL text cannot
    tests = (f"CASE WHEN length({id_}) = {len(term.text)} THEN lower({id_}) = {text} END" for id_ in _OWNERS)
    return f"({' OR '.join(tests)})"


def _runs_under_id(
    store: Store, terms: Sequence[Term], selection: Selection, shown: str, most: int
) -> list[_Hit] | None:
    """None unless the whole search is an id. A short id is in much text, which would bury its owner's runs."""
    if len(terms) != 1 or terms[0].quoted:
        return None
    where, parameters = queries.condition(selection)
    query = f"""
        SELECT id, epoch_us(started_at), 0, {shown} AS shown, ['id'] FROM {_source(shown)}
        WHERE {where} AND {_has_id(terms[0])} ORDER BY shown DESC, started_at DESC, id LIMIT {most}"""
    with store.query(public=False, during=selection) as connection:
        hits = list(map(_Hit._make, connection.execute(query, parameters).fetchall()))
    return [hit for hit in hits if hit.shown] if hits else None


def _source(shown: str) -> str:
    return "internal.rated" if "user_feedback" in shown else "internal.trajectories"


def _latest(connection: DuckDBPyConnection, period: Selection, shown: str, most: int) -> Iterator[_Hit]:
    where, parameters = queries.condition(period)
    query = f"""
        SELECT id, epoch_us(started_at), 0, true, [] FROM {_source(shown)} WHERE {where} AND {shown}
        ORDER BY started_at DESC, id LIMIT {most}"""
    return map(_Hit._make, connection.execute(query, parameters).fetchall())


def _place_of(term: Term) -> str:
    """SQL for where a run has a term. The cheap tests come first, and spare the others."""

    def has(text: str) -> str:
        plain, accented = (f"regexp_matches({text}, {literal(term.pattern(accents))})" for accents in (False, True))
        ruled_out = f"WHEN NOT contains({text}, {literal(fixed)}) THEN false" if (fixed := term.fixed_part()) else ""
        return f"CASE {ruled_out} WHEN strlen({text}) = length({text}) THEN {plain} ELSE {accented} END"

    ids, start = _has_id(term), term.text.lower()
    if _RUN_ID.fullmatch(start):
        ids += f" OR starts_with(id, '{start}') OR list_contains(trace_ids, '{start}')"
    in_steps = f"regexp_matches({_STEP_TEXT}, {literal(term.pattern())})"
    return f"""CASE
        WHEN {ids} THEN 'id'
        WHEN {has("user_message")} OR {has("final_response")} OR {has("error")} THEN 'messages'
        WHEN {has("comments")} THEN 'feedback'
        WHEN {has("steps")} THEN CASE WHEN {in_steps} THEN 'steps' END END"""


def _hits(connection: DuckDBPyConnection, period: Selection, shown: str, terms: Sequence[Term]) -> Iterator[_Hit]:
    where, parameters = queries.condition(period)
    # Under a filter, a run that passes it stands for its conversation even if the words are all in other turns.
    wanted = "list_count(places) > 0" + (" OR shown" if shown != _shown(TrajectoryFilter()) else "")
    # OFFSET keeps DuckDB from copying the tests into the outer WHERE, which would make them twice.
    connection.execute(
        f"""
        SELECT id, epoch_us(started_at) AS micros, {conversations.QUICK_KEY}, shown, places FROM (
            SELECT *, {shown} AS shown, [{", ".join(map(_place_of, terms))}] AS places
            FROM {_source(shown)} LEFT JOIN (
                SELECT trajectory_id, string_agg(comment, chr(0)) AS comments FROM internal.feedback
                WHERE standing AND comment IS NOT NULL GROUP BY trajectory_id
            ) ON trajectory_id = id WHERE {where} OFFSET 0
        ) WHERE {wanted} ORDER BY micros DESC, id""",
        parameters,
    )
    while rows := connection.fetchmany(1024):
        yield from map(_Hit._make, rows)


@dataclass
class _Matcher:
    """Picks the runs to list from hits that come newest first.

    A run is listed if it has every term. So is one run of a conversation that has them only between its turns.
    """

    terms: int
    _seen: dict[int, int] = field(default_factory=dict)  # by conversation, a bit for each term
    _candidates: dict[int, _Hit] = field(default_factory=dict)
    _listed: set[int] = field(default_factory=set)

    def take(self, hit: _Hit) -> _Hit | None:
        key = hit.conversation
        if hit.shown and all(hit.places):
            self._listed.add(key)
            return hit
        if key in self._listed:
            return None
        bits = sum(1 << index for index, place in enumerate(hit.places) if place)
        seen = self._seen[key] = self._seen.get(key, 0) | bits
        if hit.shown and (bits or key not in self._candidates):
            self._candidates[key] = hit
        if seen.bit_count() < self.terms or key not in self._candidates:
            return None
        self._listed.add(key)
        return self._candidates.pop(key)


def _summaries(store: Store, hits: Sequence[_Hit]) -> list[RunSummary]:
    if not hits:
        return []
    columns = {name: name for name in RunSummary.model_fields if name != "found_in"}
    columns |= {name: f"left({name}, {EXCERPT})" for name in ("user_message", "final_response")}
    columns |= {"started_at": "epoch(started_at)", "content_off": f"list_contains(missing, '{Gap.CONTENT}')"}
    times = [_EPOCH + timedelta(microseconds=hit.micros) for hit in hits]
    during = Selection(min(times), max(times) + timedelta.resolution)
    query = f"""
        SELECT {", ".join(columns.values())} FROM internal.rated
        WHERE {queries.among("started_at", map(str, times))} AND {queries.among("id", (hit.id for hit in hits))}
        ORDER BY started_at DESC, id"""
    with store.query(public=False, during=during) as connection:
        rows = [dict(zip(columns, it, strict=True)) for it in connection.execute(query).fetchall()]
    places = {hit.id: list(dict.fromkeys(place or "other_turns" for place in hit.places)) for hit in hits}
    return [RunSummary(**row, found_in=places[row["id"]]) for row in rows]
