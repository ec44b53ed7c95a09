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
    """Computes one result at a time and reuses the slow ones, so that reloading a view cannot hold up labelling."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._computing = clock, Lock()
        self._kept: dict[Hashable, _Kept] = {}

    def get(self, key: Hashable, compute: Callable[[], T]) -> tuple[T, datetime | None]:
        """The result, and when it was computed if that was for an earlier request."""
        if kept := self._fresh().get(key):
            return kept.value, kept.at
        with self._computing:
            if kept := self._fresh().get(key):
                return kept.value, kept.at
            began, at, value = self._clock(), datetime.now(UTC), compute()
            if self._clock() - began > SLOW_SECONDS:
                self._kept = self._fresh() | {key: _Kept(value, at, self._clock() + KEPT_SECONDS)}
            return value, None

    def _fresh(self) -> dict[Hashable, _Kept]:
        return {key: kept for key, kept in self._kept.items() if kept.until > self._clock()}
