"""Divides the dirty traces among a cluster's workers, by when they became dirty."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta

from sqlalchemy import Row, Select

from collector.store import Store
from collector.store.tables.store import traces

# Traces of one moment have their spans in the same few files, so no two workers read the same.
_SHARE_SECONDS = 5


@contextmanager
def own_share(store: Store, dirty: Select[str, int, int]) -> Iterator[Sequence[Row[str, int, int]]]:
    """The rows of the oldest share that no other worker has. `dirty` is in order of `dirty_at`."""
    if not store.shared:
        yield _read(store, dirty)
        return
    while start := _oldest_share(store, dirty):
        end = start + timedelta(seconds=_SHARE_SECONDS)
        share = dirty.where(traces.c.dirty_at >= start, traces.c.dirty_at < end)
        dirty = dirty.where(traces.c.dirty_at >= end)
        with store.catalog.try_lock(f"share {start}") as locked:
            if locked and (rows := _read(store, share)):
                yield rows
                return
    yield []


def _oldest_share(store: Store, dirty: Select[str, int, int]) -> datetime | None:
    with store.catalog.read() as db:
        oldest: datetime | None = db.scalar(dirty.with_only_columns(traces.c.dirty_at).limit(1))
    return oldest and oldest.replace(second=oldest.second - oldest.second % _SHARE_SECONDS, microsecond=0)


def _read(store: Store, dirty: Select[str, int, int]) -> Sequence[Row[str, int, int]]:
    with store.catalog.read() as db:
        return db.execute(dirty).all()
