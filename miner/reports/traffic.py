"""Production runs: lists of them, the tools they call, and their counts over time and over versions."""

from collections import Counter, defaultdict
from datetime import UTC, date, datetime, timedelta
from typing import Any

from pydantic import BaseModel, Field, TypeAdapter

from collector.store import Store, queries
from miner.mining.analysis import analyze_window
from miner.mining.modes import diagnose_failures
from miner.mining.progress import quiet
from miner.queue.transcripts import TURNS_EACH_SIDE
from miner.reports.filters import TrajectoryFilter, TrendFilter
from miner.results.summary import rate_interval
from miner.tools.effects import Effects
from schemas.errors import NotFoundError
from schemas.selection import Selection
from schemas.trajectory import Outcome, ToolDefinition, Trajectory, Verdict

PAGE_SIZE = 50
MOST_VERSIONS, MOST_MODES = 20, 6

_VERSION = "coalesce(nullif(concat_ws(' · ', coalesce(prompt_version, agent_version), model), ''), 'unknown')"
_SHOWN = {
    "all": "true",
    "negative": "user_feedback = 'negative'",
    "positive": "user_feedback = 'positive'",
    "unrated": "user_feedback IS NULL",
    "failed": "(crashed OR outcome = 'failed')",
}
_SEARCHED = "lower(concat_ws(' ', id, conversation_id, user_id, user_message, final_response))"

_DEFINITIONS = TypeAdapter(list[ToolDefinition])


class RunSummary(BaseModel):
    """A trajectory as a list shows it."""

    id: str
    service: str
    environment: str | None
    conversation_id: str | None
    started_at: datetime
    user_message: str | None
    final_response: str | None
    total_steps: int
    outcome: Outcome
    crashed: bool
    user_feedback: Verdict | None


class TrafficPoint(BaseModel):
    """The runs of one day, one week or one version."""

    label: str
    first_day: date | None = None
    last_day: date | None = None
    version: str | None = None
    runs: int
    rated: int
    negative: int
    negative_rate: float | None = None  # of those rated
    negative_rate_interval: tuple[float, float] | None = None


class ModeTrend(BaseModel):
    mode_id: str
    service: str
    name: str
    conversations: dict[str, int] = Field(default_factory=dict)  # by the label of a point


def list_runs(store: Store, wanted: TrajectoryFilter) -> tuple[list[RunSummary], bool]:
    """A page of runs, newest first, and whether there is another."""
    where, parameters = queries.condition(wanted.selection)
    tests = [where, _SHOWN[wanted.show]]
    for word in (wanted.search or "").lower().split():
        tests.append(f"contains({_SEARCHED}, ?)")
        parameters.append(word)
    if wanted.version:
        tests.append(f"{_VERSION} = ?")
        parameters.append(wanted.version)
    narrowed = {name: f"left({name}, 300)" for name in ("user_message", "final_response")}
    columns = {name: name for name in RunSummary.model_fields} | narrowed | {"started_at": "epoch(started_at)"}
    source, skipped = f"internal.rated WHERE {' AND '.join(tests)}", (wanted.page - 1) * PAGE_SIZE
    # Finding how far back the page reaches first spares reading the text of every older run.
    oldest_query = f"""
        SELECT epoch_us(min(started_at))
        FROM (SELECT started_at FROM {source} ORDER BY 1 DESC LIMIT {skipped + PAGE_SIZE + 1})"""
    query = f"""
        SELECT {", ".join(columns.values())} FROM {source} AND started_at >= make_timestamptz(?::BIGINT)
        ORDER BY started_at DESC, id LIMIT {PAGE_SIZE + 1} OFFSET {skipped}"""
    with store.query(public=False) as connection:
        [(oldest,)] = connection.execute(oldest_query, parameters).fetchall()
        rows = connection.execute(query, [*parameters, oldest]).fetchall()
    return [RunSummary(**dict(zip(columns, row, strict=True))) for row in rows[:PAGE_SIZE]], len(rows) > PAGE_SIZE


def get_run(store: Store, trajectory_id: str) -> Trajectory:
    if found := queries.find(store, trajectory_id):
        return found
    raise NotFoundError("no run has this id. It may have expired or been erased.")


def turns_around(store: Store, run: Trajectory) -> tuple[list[Trajectory], int]:
    """The turns that are shown with a run, and its place among them."""
    turns = queries.conversation(store, run)
    at = next((index for index, turn in enumerate(turns) if turn.id == run.id), 0)
    first = max(0, at - TURNS_EACH_SIDE)
    return turns[first : at + TURNS_EACH_SIDE + 1], at - first


def scopes(store: Store) -> tuple[list[str], list[str]]:
    """The services and the environments that have runs."""
    with store.query(public=False) as connection:
        rows = connection.execute("SELECT DISTINCT service, environment FROM internal.trajectories").fetchall()
    return sorted({service for service, _ in rows}), sorted({environment for _, environment in rows if environment})


def _days_a_point(wanted: TrendFilter) -> int:
    return 1 if wanted.days <= 60 else 7 if wanted.days <= 730 else 91


def _key(wanted: TrendFilter) -> str:
    """SQL for what a run is counted under. Periods are numbered from a Monday, in UTC."""
    period = f"(epoch(started_at)::BIGINT // 86400 - 4) // {_days_a_point(wanted)}"
    return _VERSION if wanted.by == "version" else period


def _heading(wanted: TrendFilter, key: Any) -> dict[str, Any]:
    if wanted.by == "version":
        return {"label": key, "version": key}
    first = (datetime(1970, 1, 5, tzinfo=UTC) + timedelta(days=key * _days_a_point(wanted))).date()
    label = f"{first.day} {first:%b}" + (f" {first.year}" if wanted.days > 350 else "")
    return {"label": label, "first_day": first, "last_day": first + timedelta(days=_days_a_point(wanted) - 1)}


def production(store: Store, wanted: TrendFilter) -> list[TrafficPoint]:
    """Runs and their ratings, counted by period or by version."""
    where, parameters = queries.condition(wanted.selection)
    query = f"""
        SELECT {_key(wanted)}, count(*), count(user_feedback), count(*) FILTER (user_feedback = 'negative')
        FROM internal.rated WHERE {where} AND started_at < now() + INTERVAL 1 DAY
        GROUP BY 1 ORDER BY min(started_at)"""
    with store.query(public=False) as connection:
        counts = {key: rest for key, *rest in connection.execute(query, parameters).fetchall()}
    keys = range(min(counts), max(counts) + 1) if counts and wanted.by == "time" else list(counts)[-MOST_VERSIONS:]
    points = []
    for key in keys:
        total, rated, negative = counts.get(key, (0, 0, 0))
        point = TrafficPoint(**_heading(wanted, key), runs=total, rated=rated, negative=negative)
        if rated:
            point.negative_rate, point.negative_rate_interval = negative / rated, rate_interval(negative / rated, rated)
        points.append(point)
    return points


def mode_trends(store: Store, wanted: TrendFilter) -> list[ModeTrend]:
    """The largest modes, counted under the same points. It mines the window, so it is slow."""
    with analyze_window(store, wanted.selection, on_fault=lambda _: None) as analysis:
        failed = [
            one for one in diagnose_failures(analysis, quiet).failures if one.examined.sampled.period == "current"
        ]
    query = f"SELECT id, {_key(wanted)} FROM internal.trajectories WHERE id IN (SELECT unnest(?::VARCHAR[]))"
    with store.query(public=False) as connection:
        keys = dict(connection.execute(query, [[one.focus_id for one in failed]]).fetchall())
    modes: dict[str, ModeTrend] = {}
    weights: dict[tuple[str, str], float] = defaultdict(float)
    for one in (one for one in failed if one.focus_id in keys):
        sampled, label = one.examined.sampled, _heading(wanted, keys[one.focus_id])["label"]
        first = ModeTrend(mode_id=one.mode_id, service=sampled.service, name=one.mode_name)
        weights[one.mode_id, label] += sampled.weight
        modes.setdefault(one.mode_id, first).conversations[label] = round(weights[one.mode_id, label])
    return sorted(modes.values(), key=lambda mode: -sum(mode.conversations.values()))[:MOST_MODES]


class ToolUsage(BaseModel):
    service: str
    name: str
    calls: int
    changes: bool
    source: str


def list_tools(store: Store, selection: Selection) -> list[ToolUsage]:
    """The tools that a window's runs called or were offered, and whether each changes things."""
    where, parameters = queries.condition(selection)
    offered: dict[str, dict[str, ToolDefinition]] = {}
    with store.query() as connection:
        counting = f"SELECT service, name, count(*) FROM tool_calls WHERE {where} GROUP BY ALL"
        rows = connection.execute(counting, parameters).fetchall()
        calls = Counter({(service, name): count for service, name, count in rows})
        lists = f"""
            SELECT service, tools FROM internal.trajectories WHERE {where} AND tools IS NOT NULL
            GROUP BY ALL ORDER BY max(started_at)
        """
        for service, definitions in connection.execute(lists, parameters).fetchall():
            offered.setdefault(service, {}).update((it.name, it) for it in _DEFINITIONS.validate_json(definitions))
    every = sorted(calls.keys() | {(service, name) for service, named in offered.items() for name in named})
    effects = {service: Effects(store.settings.mining, offered.get(service, {}).values()) for service in dict(every)}
    return [
        ToolUsage(service=service, name=name, calls=calls[service, name], **effects[service].explain(name)._asdict())
        for service, name in every
    ]
