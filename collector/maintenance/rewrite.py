"""Replaces some files by one that holds the rows to keep. Compaction, retention and erasure are all this."""

from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from arro3.core import Array, DataType, RecordBatch
from duckdb import DuckDBPyConnection
from sqlalchemy import Connection, delete, select, tuple_, update

from collector.store import Store, duckdb_engine, files, integrity, parquet, raw, rows, state
from collector.store.database import chunks
from collector.store.tables import store as tables
from collector.store.tables.store import superseded

DataKind: TypeAlias = Literal["raw", "trajectories"]

KINDS: tuple[DataKind, ...] = ("raw", "trajectories")
AGE: dict[DataKind, str] = {"raw": "received_at", "trajectories": "started_at"}

# Rows are streamed, so these bound the memory of a rewrite, and of a later read, however large the files are.
_BATCH_BYTES, _BATCH_ROWS = 4 << 20, 128
# A group of raw spans is held twice while it is read, and then beside the whole of a long trace.
_GROUP_BYTES: dict[DataKind, int] = {"raw": 12 << 20, "trajectories": 64 << 20}

# A run's traces are all replaced or erased together.
_WANTED: dict[DataKind, str] = {
    "raw": "trace_id NOT IN (SELECT trace_id FROM unwanted)",
    "trajectories": """left(id, 32) NOT IN (SELECT trace_id FROM unwanted)
        AND batch || left(id, 32) NOT IN (SELECT batch || trace_id FROM replaced)""",
}


class LiveFile(NamedTuple):
    name: str
    rows: int
    bytes: int
    oldest: datetime
    newest: datetime
    plain_bytes: int | None = None


class PlainSizes(NamedTuple):
    """Of a file once it is decompressed."""

    total: int
    row: int  # on average, in the row group where that is most


def list_files(store: Store, kind: DataKind) -> list[LiveFile]:
    """The live files that are not known to be damaged, oldest data first."""
    table = tables.files
    usable = table.c.kind == kind, table.c.retired_at.is_(None), table.c.damage.is_(None)
    query = select(*(table.c[name] for name in LiveFile._fields)).where(*usable)
    with store.catalog.read() as db:
        return [LiveFile(*row) for row in db.execute(query.order_by(table.c.oldest, table.c.name))]


def measure(store: Store, connection: DuckDBPyConnection, names: Collection[str]) -> dict[str, PlainSizes]:
    """These files' sizes once decompressed, from their footers."""
    named = {store.files.location(name): name for name in names}
    groups = f"""SELECT file_name, sum(total_uncompressed_size) AS size, any_value(row_group_num_rows) AS held
        FROM parquet_metadata({duckdb_engine.path_list(named)}) GROUP BY file_name, row_group_id"""
    query = f"SELECT file_name, sum(size), max(size // held) + 1 FROM ({groups}) GROUP BY file_name"
    return {named[location]: PlainSizes(*sizes) for location, *sizes in connection.execute(query).fetchall()}


def rewrite(
    store: Store,
    kind: DataKind,
    names: Sequence[str],
    keep: str = "true",
    without: Collection[str] = (),
    also: Callable[[Connection], None] | None = None,
) -> None:
    """Keep the rows for which the SQL `keep` holds, unless superseded or of a trace in `without`.

    `also` runs in the transaction that swaps the files.
    The caller holds the `upkeep` lock: alone, or together with others and then each file's lock too.
    Raises DamagedFileError, and changes nothing, if one of the files is not whole.
    """
    integrity.verify(store, names)
    with store.catalog.read() as db:
        inside = select(tables.batches.c.batch).where(tables.batches.c.file.in_(names))
        held = set(db.scalars(inside))
        replaced = [tuple(row) for row in db.execute(select(superseded).where(superseded.c.batch.in_(inside)))]
    with store.files.delete_on_failure(store.catalog):
        with store.files.connect(threads=1) as connection:
            connection.register("replaced", parquet.table({"batch": "BIGINT", "trace_id": "VARCHAR"}, replaced))
            connection.register("unwanted", parquet.column("trace_id", without))
            written, remaining = _copy(store, connection, kind, names, keep)
        with store.catalog.write() as db:
            files.retire(db, list(names))
            if written:
                files.register(db, written)
                db.execute(update(tables.batches).where(tables.batches.c.file.in_(names)).values(file=written.name))
            forget_batches(db, held - remaining)
            for dropped in chunks(pair for pair in replaced if pair[0] in remaining):
                db.execute(delete(superseded).where(tuple_(*superseded.c).in_(dropped)))
            if also:
                also(db)
            if kind == "trajectories":
                state.mark_changed(db, "trajectories")


def forget_batches(db: Connection, numbers: Collection[int]) -> None:
    for chunk in chunks(numbers):
        db.execute(delete(tables.batches).where(tables.batches.c.batch.in_(chunk)))
        db.execute(delete(superseded).where(superseded.c.batch.in_(chunk)))


def _copy(
    store: Store, connection: DuckDBPyConnection, kind: DataKind, names: Sequence[str], keep: str
) -> tuple[files.NewFile | None, set[int]]:
    """DuckDB picks the rows, by narrow columns. It would hold 2,048 whole ones at a time, so it does not copy them."""
    summary = f"file_index, list(file_row_number), list(DISTINCT batch), min({AGE[kind]}), max({AGE[kind]})"
    query = (
        f"SELECT {summary} FROM {store.files.source(names)} WHERE ({keep}) AND {_WANTED[kind]} GROUP BY 1 ORDER BY 1"
    )
    picked: dict[str, set[int]] = {}
    ages: list[datetime] = []
    batches: set[int] = set()
    for index, positions, held, *extremes in connection.execute(query).fetchall():
        picked[names[index]] = set(positions)
        batches.update(held)
        ages += extremes
    if not picked:
        return None, batches
    layout = raw if kind == "raw" else rows
    widths = {name: sizes.row for name, sizes in measure(store, connection, picked).items()}
    group_rows = _rows_that_fit(_GROUP_BYTES[kind], max(widths.values()), layout.GROUP_ROWS)

    def writer(path: Path) -> None:
        kept = (each for name in picked for each in _rows(store, name, layout.LAYOUT, widths[name], picked[name]))
        parquet.write_batches(path, layout.LAYOUT, kept, group_rows, layout.REPEATED)

    return store.files.write(kind, sum(map(len, picked.values())), writer, ages), batches


def _rows(store: Store, name: str, layout: parquet.Layout, width: int, positions: set[int]) -> Iterator[RecordBatch]:
    start = 0
    with store.files.local(name) as path:
        for batch in parquet.read(path, layout, _rows_that_fit(_BATCH_BYTES, width, _BATCH_ROWS)):
            wanted = [at for at in range(batch.num_rows) if start + at in positions]
            start += batch.num_rows
            if wanted:
                yield batch if len(wanted) == batch.num_rows else batch.take(Array(wanted, DataType.int32()))


def _rows_that_fit(room: int, width: int, most: int) -> int:
    return max(1, min(most, room // width))
