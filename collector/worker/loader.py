"""Gets a trace's raw records, from memory where they were only just sealed."""

from collections import OrderedDict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from sqlalchemy import select

from collector.otlp.records import RawTrace
from collector.store import Store, files, integrity, raw
from collector.store.database import chunks
from collector.store.tables.store import traces
from collector.worker.seal import Sealed

_HELD_BYTES = 32 << 20


class Known(NamedTuple):
    """What the catalog said of a trace when its assembly began."""

    trace_id: str
    raw_batches: str
    raw_bytes: int
    batch: int | None


class _Held(NamedTuple):
    raw_batches: str
    rows: list[raw.RawRow]
    size: int


def known(store: Store, trace_ids: Iterable[str]) -> list[Known]:
    columns = select(*(traces.c[name] for name in Known._fields))
    with store.catalog.read() as db:
        return [
            Known(*row)
            for chunk in chunks(trace_ids)
            for row in db.execute(columns.where(traces.c.trace_id.in_(chunk)))
        ]


class Loader:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._held: OrderedDict[str, _Held] = OrderedDict()
        self._size = 0

    def hold(self, sealed: Sealed, trace_ids: Iterable[str]) -> None:
        """Keep unfinished traces in memory, so that their last spans do not cost a read of their first."""
        for trace_id in trace_ids:
            held = self._held[trace_id] = self._with(sealed, trace_id, self._release(trace_id))
            self._size += held.size
        while self._size > _HELD_BYTES:
            self._release(next(iter(self._held)))

    def load(self, wanted: Collection[Known], sealed: Sealed | None = None) -> Iterator[tuple[Known, RawTrace | None]]:
        """Each trace with all its records, or with None if retention or damage has taken some."""
        on_disk = []
        for trace in wanted:
            held = self._release(trace.trace_id)
            if sealed and trace.raw_batches == str(sealed.batch):
                yield trace, sealed.traces[trace.trace_id]
                continue
            if sealed and held and trace.trace_id in sealed.rows:
                held = self._with(sealed, trace.trace_id, held)
            if held and held.raw_batches == trace.raw_batches:
                yield trace, raw.trace_of(trace.trace_id, held.rows)
            else:
                on_disk.append(trace)
        if on_disk:
            yield from self._read(on_disk)

    def _read(self, wanted: list[Known]) -> Iterator[tuple[Known, RawTrace | None]]:
        numbers = {trace.trace_id: set(map(int, trace.raw_batches.split())) for trace in wanted}
        with self._store.catalog.read() as db:
            names = files.holding(db, set().union(*numbers.values()))
        damaged = integrity.check_named(self._store, set(names.values()))
        names = {batch: name for batch, name in names.items() if name not in damaged}
        sound = sorted(set(names.values()))
        with integrity.reading(self._store, sound):
            rows = raw.read(self._store.files, sound, numbers) if sound else {}
        for trace in wanted:
            # Part of a trace is better than nothing, but not better than the trajectory made from all of it.
            usable = trace.trace_id in rows and (trace.batch is None or numbers[trace.trace_id] <= names.keys())
            yield trace, raw.trace_of(trace.trace_id, rows.pop(trace.trace_id)) if usable else None

    def _release(self, trace_id: str) -> _Held | None:
        held = self._held.pop(trace_id, None)
        self._size -= held.size if held else 0
        return held

    @staticmethod
    def _with(sealed: Sealed, trace_id: str, earlier: _Held | None) -> _Held:
        rows = sealed.rows[trace_id]
        size = sum(len(row.record) + 200 for row in rows)
        if earlier:
            return _Held(f"{earlier.raw_batches} {sealed.batch}", earlier.rows + rows, earlier.size + size)
        return _Held(str(sealed.batch), rows, size)
