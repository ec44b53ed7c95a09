"""Columns of Python values as Arrow tables and Parquet files."""

import io
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import accumulate, chain
from pathlib import Path
from typing import Any, TypeAlias

from arro3.core import Array, DataType, RecordBatch, RecordBatchReader, Table, list_array
from arro3.core.types import ArrowStreamExportable
from arro3.io import read_parquet, write_parquet

Layout: TypeAlias = Mapping[str, str]  # each column's DuckDB type

_EPOCH, _TICK = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_BATCH_ROWS = 128
_PLAIN = {
    "VARCHAR": DataType.string,
    "JSON": DataType.string,
    "BLOB": DataType.binary,
    "BIGINT": DataType.int64,
    "DOUBLE": DataType.float64,
    "BOOLEAN": DataType.bool,
}


def _array(values: Sequence[Any], kind: str) -> Array:
    if kind == "TIMESTAMPTZ":
        ticks: list[Any] = [(value - _EPOCH) // _TICK if value else None for value in values]
        return Array(ticks, DataType.int64()).cast(DataType.timestamp("us", tz="UTC"))
    if kind.endswith("[]"):
        offsets = Array(list(accumulate(map(len, values), initial=0)), DataType.int32())
        return list_array(offsets, _array(list(chain.from_iterable(values)), kind[:-2]))
    return Array(values, _PLAIN[kind]())


def _batch(layout: Layout, rows: Sequence[Sequence[Any]]) -> RecordBatch:
    columns = zip(*rows, strict=True) if rows else [()] * len(layout)
    return RecordBatch.from_pydict(dict(zip(layout, map(_array, columns, layout.values()), strict=True)))


def table(layout: Layout, rows: Sequence[Sequence[Any]]) -> Table:
    """`rows` have their values in the order of `layout`."""
    # In small batches: growing one large buffer costs five times as much, nearly all of it in page faults.
    with _no_panic():
        starts = range(0, len(rows) or 1, _BATCH_ROWS)
        return Table.from_batches([_batch(layout, rows[at : at + _BATCH_ROWS]) for at in starts])


def column(name: str, values: Iterable[str]) -> Table:
    """A table of one column of text, for a query to look values up in."""
    return table({name: "VARCHAR"}, [(value,) for value in values])


def read(path: Path, layout: Layout, rows: int) -> Iterator[RecordBatch]:
    """A file, so many rows at a time, with nulls for the columns that it is too old to have."""
    schema = _batch(layout, []).schema
    with _no_panic():
        for batch in read_parquet(path, batch_size=rows):
            held = dict(zip(batch.column_names, batch.columns, strict=True))
            columns = [held[name] if name in held else _nulls(batch.num_rows, kind) for name, kind in layout.items()]
            typed = [each.cast(to) for each, to in zip(columns, schema.types, strict=True)]
            yield RecordBatch.from_arrays(typed, schema=schema)


def _nulls(count: int, kind: str) -> Array:
    return _array([() if kind.endswith("[]") else None] * count, kind)


def write(path: Path, data: ArrowStreamExportable, group_rows: int, repeated: Collection[str] = ()) -> None:
    """`repeated` columns have few distinct values. In the others, large pages let zstd find resent text."""
    compressed = io.BytesIO()  # given the file itself, the writer would panic at a full disk
    with _no_panic():
        write_parquet(
            data,
            compressed,
            compression="zstd(3)",
            data_page_size_limit=4 << 20,
            dictionary_enabled=False,
            column_dictionary_enabled=dict.fromkeys(repeated, True),
            max_row_group_size=group_rows,
            write_batch_size=_BATCH_ROWS,
            skip_arrow_metadata=True,
        )
    path.write_bytes(compressed.getbuffer())


def write_batches(
    path: Path, layout: Layout, batches: Iterable[RecordBatch], group_rows: int, repeated: Collection[str]
) -> None:
    """Holds one batch at a time."""
    faults: list[BaseException] = []

    def until_fault() -> Iterator[RecordBatch]:
        try:
            yield from batches
        except (Exception, KeyboardInterrupt) as fault:  # noqa: BLE001 - the writer would panic at it
            faults.append(fault)

    write(path, RecordBatchReader.from_batches(_batch(layout, []).schema, until_fault()), group_rows, repeated)
    if faults:
        raise faults[0]


@contextmanager
def _no_panic() -> Iterator[None]:
    """A panic in Rust is no `Exception`, and its class cannot be imported."""
    try:
        yield
    except BaseException as fault:
        if type(fault).__name__ != "PanicException":
            raise
        raise ValueError("Arrow cannot handle these rows") from fault
