"""A rebuild: stored traces are assembled again, a range of batches at a time, by the worker or on Spark."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, select

from collector.admin.repair import retry_quarantined
from collector.maintenance import upkeep
from collector.store import Store, TaskMap, files, integrity, state
from collector.store.database import chunks
from collector.store.dirty import mark_dirty
from collector.store.tables.store import batches, traces
from collector.worker.flush import flush

_POSITION = "rebuild:place"  # the last raw batch redone, and the batch number at which the rebuild began

_STEP_FILES = 2
_RAW = batches.c.file.startswith("raw/")


class _BatchRange(NamedTuple):
    """Raw batches, named by number because compaction may move them to other files meanwhile."""

    first: int
    last: int
    began: int

    @property
    def outdated(self) -> tuple[ColumnElement[bool], ...]:
        return traces.c.batch.is_(None) | (traces.c.batch < self.began), traces.c.state != "expired"

    def ends(self, raw_batches: str) -> bool:
        return not any(self.last < int(batch) < self.began for batch in raw_batches.split())


class RebuildProgress(NamedTuple):
    done: int  # raw batches
    total: int


def interrupted(store: Store) -> bool:
    return bool(state.load(store.catalog, _POSITION))


def rebuild(store: Store, restart: bool = False, task_map: TaskMap | None = None) -> Iterator[RebuildProgress]:
    """Goes on from where an interrupted rebuild stopped, unless told to restart."""
    store.file_checks.left_out.update(integrity.check(store, thorough=True))  # so that no reader advises a rebuild
    retry_quarantined(store)
    flush(store)
    place = None if restart else state.load(store.catalog, _POSITION)
    last, began = map(int, place.split()) if place else (0, files.new_batch())
    parts = list(_batch_ranges(store, last, began))
    yield _progress(store, last, began)
    redone = task_map(store, _rebuild_here, parts) if task_map else (_rebuild_by_worker(store, each) for each in parts)
    for last in redone:
        state.save(store.catalog, _POSITION, f"{last} {began}")
        yield _progress(store, last, began)
    flush(store)
    upkeep.run(store)
    state.save(store.catalog, _POSITION, "")


def _progress(store: Store, last: int, began: int) -> RebuildProgress:
    counts = select(func.count().filter(batches.c.batch <= last), func.count()).where(_RAW, batches.c.batch < began)
    with store.catalog.read() as db:
        return RebuildProgress(*db.execute(counts).one())


def _batch_ranges(store: Store, last: int, began: int) -> Iterator[_BatchRange]:
    """The batches after `last`, as far as a few files hold them at a time."""
    first, names = 0, set[str]()
    for page in store.catalog.pages(select(batches).where(_RAW, batches.c.batch > last, batches.c.batch < began)):
        for batch, name in page:
            if name not in names and len(names) == _STEP_FILES:
                yield _BatchRange(first, last, began)
                first, names = 0, set()
            first, last = first or batch, batch
            names.add(name)
    if names:
        yield _BatchRange(first, last, began)


def _rebuild_by_worker(store: Store, part: _BatchRange) -> int:
    """Marks the traces dirty, for a serving worker to redo with its own settings if there is one."""
    with store.catalog.lock("upkeep"):
        trace_ids = _traces_in(store, part)
    with store.catalog.write() as db:
        mark_dirty(db, trace_ids, *part.outdated, afresh=True)  # in the files' order, so each row group is read once
    flush(store)
    upkeep.run(store)
    return part.last


def _rebuild_here(store: Store, part: _BatchRange) -> int:
    """One executor's task. What it cannot finish is left dirty, for the flush at the end."""
    from collector.worker.pipeline import Pipeline

    pipeline = Pipeline(store)
    for chunk in chunks(_traces_in(store, part)):
        query = select(traces.c.trace_id, traces.c.raw_bytes, traces.c.raw_batches).where(*part.outdated)
        with store.catalog.read() as db:
            rows = {row.trace_id: row for row in db.execute(query.where(traces.c.trace_id.in_(chunk)))}
        # A trace that lies in two ranges is the later one's.
        own = (rows[id_] for id_ in chunk if id_ in rows)
        pipeline.reassemble({t.trace_id: t.raw_bytes for t in own if part.ends(t.raw_batches)})
    return part.last


def _traces_in(store: Store, part: _BatchRange) -> list[str]:
    inside = select(batches.c.file).where(_RAW, batches.c.batch.between(part.first, part.last))
    with store.catalog.read() as db:
        names = list(dict.fromkeys(db.scalars(inside.order_by(batches.c.batch))))
        damaged = integrity.recorded(db)
    if not (names := [name for name in names if name not in damaged]):  # or retention has taken them
        return []
    query = f"SELECT trace_id FROM {store.files.source(names)} WHERE batch BETWEEN {part.first} AND {part.last}"
    with integrity.detect_damage(store, names), store.files.connect(threads=1) as connection:
        return list(dict.fromkeys(trace_id for (trace_id,) in connection.execute(query).fetchall()))
