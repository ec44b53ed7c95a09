"""Answers that take long to work out, such as the modes of a busy week."""

import time
from collections.abc import Callable, Hashable
from datetime import UTC, datetime
from threading import Lock
from typing import Any, NamedTuple, TypeVar

SLOW_SECONDS, KEPT_SECONDS = 10, 3600

T = TypeVar("T")


class _Kept(NamedTuple):
    value: Any
    at: datetime
    until: float


class ResultCache:
    """Works out one at a time and reuses those that were slow, so that reloading a view cannot hold up labelling."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._working = clock, Lock()
        self._kept: dict[Hashable, _Kept] = {}

    def get(self, key: Hashable, work: Callable[[], T]) -> tuple[T, datetime | None]:
        """The answer, and when it was worked out if that was for an earlier request."""
        if not (kept := self._fresh().get(key)):
            with self._working:
                if not (kept := self._fresh().get(key)):
                    return self._work_out(key, work), None
        return kept.value, kept.at

    def _fresh(self) -> dict[Hashable, _Kept]:
        return {key: kept for key, kept in self._kept.items() if kept.until > self._clock()}

    def _work_out(self, key: Hashable, work: Callable[[], T]) -> T:
        began, at = self._clock(), datetime.now(UTC)
        value = work()
        if self._clock() - began > SLOW_SECONDS:
            self._kept = self._fresh() | {key: _Kept(value, at, self._clock() + KEPT_SECONDS)}
        return value
