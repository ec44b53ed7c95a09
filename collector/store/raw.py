"""Raw spans and log records in Parquet, kept so that a better normalizer can redo them."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import starmap
from typing import NamedTuple

from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

from collector.otlp.records import Emitter, Log, RawTrace, Span
from collector.store import duckdb_engine, parquet
from collector.store.files import Files, NewFile

LAYOUT = {
    "trace_id": "VARCHAR",
    "kind": "VARCHAR",
    "resource": "BLOB",
    "scope": "BLOB",
    "record": "BLOB",
    "batch": "BIGINT",
    "received_at": "TIMESTAMPTZ",
}
GROUP_ROWS = 1024
_LARGE_BYTES = 16 << 10
REPEATED = ("kind", "resource", "scope")


class RawRow(NamedTuple):
    trace_id: str
    kind: str  # span or log
    resource: bytes
    scope: bytes
    record: bytes


def rows_of(trace: RawTrace) -> list[RawRow]:
    kinds: tuple[tuple[str, Sequence[Span | Log]], ...] = (("span", trace.spans), ("log", trace.logs))
    return [
        RawRow(trace.trace_id, kind, r.emitter.resource_bytes, r.emitter.scope_bytes, r.proto.SerializeToString())
        for kind, records in kinds
        for r in records
    ]


def _record(row: RawRow, emitters: dict[tuple[bytes, bytes], Emitter]) -> Span | Log:
    source = (row.resource, row.scope)
    emitter = emitters.get(source) or emitters.setdefault(source, Emitter(*source))
    if row.kind == "span":
        return Span(trace_pb2.Span.FromString(row.record), emitter)
    return Log(logs_pb2.LogRecord.FromString(row.record), emitter)


def trace_of(trace_id: str, rows: Iterable[RawRow]) -> RawTrace:
    trace = RawTrace(trace_id)
    emitters: dict[tuple[bytes, bytes], Emitter] = {}
    for row in rows:
        trace.add(_record(row, emitters))
    return trace


def write(files: Files, rows: Sequence[RawRow], batch: int, received_at: datetime) -> NewFile:
    data = parquet.table(LAYOUT, [(*row, batch, received_at) for row in rows])
    written = files.write("raw", len(rows), lambda path: parquet.write(path, data, GROUP_ROWS, REPEATED), [received_at])
    return written._replace(plain_bytes=data.nbytes)


def read(files: Files, names: Iterable[str], trace_ids: Iterable[str]) -> dict[str, RawTrace]:
    """These traces from these files, to be assembled. A large span is packed, and cannot be stored again."""
    source, wanted = files.source(names), ", ".join(map(duckdb_engine.literal, trace_ids))
    found: dict[str, RawTrace] = {}
    emitters: dict[tuple[bytes, bytes], Emitter] = {}
    texts: dict[str, str] = {}
    with files.connect(threads=1) as connection:
        connection.execute(f"SELECT trace_id, kind, resource, scope, record FROM {source} WHERE trace_id IN ({wanted})")
        while rows := connection.fetchmany(16):
            for row in starmap(RawRow, rows):
                record = _record(row, emitters)
                trace = found.get(row.trace_id) or found.setdefault(row.trace_id, RawTrace(row.trace_id))
                if isinstance(record, Span) and len(row.record) > _LARGE_BYTES:
                    record = record.pack(texts)
                trace.add(record)
    return found
