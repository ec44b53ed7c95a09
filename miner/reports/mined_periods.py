"""A period's failures beside its traffic, and a keeper of them, so that looking at modes does not mine each time."""

import time
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from datetime import UTC, date, datetime
from threading import Lock
from typing import NamedTuple

from sqlalchemy import func, select

from collector.store import Store, conversations, queries, views
from collector.store.tables.erasure import tombstones
from miner.mining.analysis import analyze_window
from miner.mining.modes import Failure, diagnose_failures, group_failures, services_before
from miner.mining.progress import Progress, quiet
from miner.reports.filters import WindowFilter
from schemas.mining import Mode
from schemas.selection import Selection

MOST_KEPT, KEPT_SECONDS = 4, 3600
WORK_SHARE = 0.01  # of the time, the most that is spent on mining a period again because traffic has come

_MONDAY = 4  # days after the epoch


@dataclass(frozen=True)
class MinedPeriod:
    selection: Selection
    at: datetime
    failures: list[Failure]  # with those of the period before
    by_version: Counter[tuple[str, str | None]]  # conversations of a service, in the order that versions came
    by_time: Counter[tuple[str, date]]
    compared: set[str]  # the services that have runs in the period before
    dry_run: bool = False  # whether looking at the modes stores nothing

    def modes(self, store: Store) -> dict[str, Mode]:
        """With the states, names and merges that they have now. With nothing to compare with, a trend is unknown."""
        found = group_failures(store, self.failures, self.selection, compare=True, dry_run=self.dry_run)
        unknown = {"trend": None, "previous_size": None}
        return {key: it if it.service in self.compared else it.model_copy(update=unknown) for key, it in found.items()}

    @property
    def days_a_point(self) -> int:
        return _days_a_point(self.selection, self.at)

    def first_day(self, seconds: float) -> date:
        """Of the day or week that a moment is counted under."""
        return _first_day(int(seconds // 86_400 - _MONDAY) // self.days_a_point, self.days_a_point)


def _days_a_point(selection: Selection, now: datetime) -> int:
    return 1 if selection.since and ((selection.until or now) - selection.since).days <= 60 else 7


def _first_day(point: int, days: int) -> date:
    return datetime.fromtimestamp((point * days + _MONDAY) * 86_400, UTC).date()


def mine_period(store: Store, selection: Selection, progress: Progress = quiet) -> MinedPeriod:
    at = datetime.now(UTC)
    days, (where, parameters) = _days_a_point(selection, at), queries.condition(selection)
    counting = f"""
        SELECT service, {{}}, count(DISTINCT conversation_key)
        FROM ({conversations.with_keys("internal.trajectories", "splits")})
        WHERE {where} AND started_at < now() + INTERVAL 1 DAY GROUP BY 1, 2 ORDER BY min(started_at)"""
    point = f"floor((epoch(started_at) / 86400 - {_MONDAY}) / {days})::BIGINT"
    with analyze_window(store, selection, compare=True, progress=progress, on_fault=lambda _: None) as analysis:
        failures = diagnose_failures(analysis, progress).failures
        versions, points = (
            analysis.reader.connection.execute(counting.format(key), parameters).fetchall()
            for key in ("agent_version", point)
        )
        compared = services_before(analysis, selection)
    return MinedPeriod(
        selection,
        at,
        failures,
        Counter({(service, version): count for service, version, count in versions}),
        Counter({(service, _first_day(key, days)): count for service, key, count in points}),
        compared,
    )


class _Kept(NamedTuple):
    period: MinedPeriod
    erasures: int
    contents: Hashable
    ended: float
    took: float


class MinedPeriods:
    """A period is mined again after an erasure, after an hour, and after new traffic once that is cheap enough."""

    def __init__(self, store: Store, clock: Callable[[], float] = time.monotonic) -> None:
        self._store, self._clock, self._mining = store, clock, Lock()
        self._kept: dict[str, _Kept] = {}

    def get(self, wanted: WindowFilter, progress: Progress = quiet) -> tuple[MinedPeriod, bool]:
        """The period, and whether it was mined for an earlier request."""
        key = wanted.model_dump_json()
        if kept := self._usable(key):
            return kept, True
        with self._mining:  # one at a time, so that it cannot hold up labelling
            if kept := self._usable(key):
                return kept, True
            erasures, contents, began = self._erasures(), self._contents(), self._clock()
            period = mine_period(self._store, wanted.selection, progress)
            others = [it for it in self._kept.items() if it[0] != key and it[1].erasures == erasures]
            mined = _Kept(period, erasures, contents, self._clock(), self._clock() - began)
            self._kept = dict([*others, (key, mined)][-MOST_KEPT:])
            return period, False

    def forget(self) -> None:
        self._kept = {}

    def _usable(self, key: str) -> MinedPeriod | None:
        kept = self._kept.get(key)
        if kept is None or (age := self._clock() - kept.ended) > KEPT_SECONDS or kept.erasures != self._erasures():
            return None
        return kept.period if age * WORK_SHARE < kept.took or kept.contents == self._contents() else None

    def _erasures(self) -> int:
        with self._store.catalog.read() as db:
            return db.scalar(select(func.count()).select_from(tombstones)) or 0

    def _contents(self) -> Hashable:
        files = views.current_files(self._store)
        return (*files.trajectories, *files.feedback)
