"""Sealing: inbox entries become a raw file, dirty traces and saved votes."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from pydantic import TypeAdapter

from collector.common.logs import describe_fault
from collector.feedback import from_otlp
from collector.otlp import codec
from collector.otlp.records import Log, RawTrace, Span, by_trace, logs_of, spans_of
from collector.otlp.trials import is_from_a_trial
from collector.store import Store, dirty, files, raw, tombstones, votes
from collector.store.inbox import InboxEntry
from collector.worker.progress import note_progress
from schemas.feedback import Feedback

_VOTES = TypeAdapter(list[Feedback])

log = logging.getLogger(__name__)


@dataclass
class SealedBatch:
    batch: int
    traces: dict[str, RawTrace]
    rows: dict[str, list[raw.RawRow]]


def seal(store: Store, entries: Sequence[InboxEntry], clear: bool = True) -> SealedBatch:
    """Store these entries' spans and votes, and with `clear` take the entries out of the inbox."""
    records: list[Span | Log] = []
    given: list[Feedback] = []
    for entry in entries:
        if entry.kind == "feedback":
            given += _VOTES.validate_json(entry.body)
            continue
        for record in _records(entry):
            if not is_from_a_trial(record):
                records.append(record)
                given += _votes_in(record, entry.received_at)
    grouped, received_at = by_trace(records), entries[-1].received_at
    with store.catalog.read() as db:
        erased = tombstones.look_up(db, (tombstones.digest("trace", trace_id) for trace_id in grouped))
        refused = tombstones.covered(db, map(tombstones.of_vote, given))
    if erased:
        grouped = {id_: trace for id_, trace in grouped.items() if tombstones.digest("trace", id_) not in erased}
    given = [vote for position, vote in enumerate(given) if position not in refused]
    sealed = SealedBatch(files.new_batch(), grouped, {id_: raw.rows_of(trace) for id_, trace in grouped.items()})
    rows = [row for rows in sealed.rows.values() for row in rows]
    with store.files.delete_on_failure(store.catalog):
        written = raw.write(store.files, rows, sealed.batch, received_at) if rows else None
        with store.inbox.commit_and_remove([entry.id for entry in entries if clear]) as db:
            if written:
                files.register(db, written, sealed.batch)
                dirty.add_spans(store.catalog, db, _index_rows(sealed, received_at))
            votes.save(db, given, store.settings.feedback)
            tombstones.count_refused(db, traces=len(erased), votes=len(refused))
            note_progress(db)
    if erased or refused:
        log.info("%d erased traces and %d erased votes were sent again, and refused", len(erased), len(refused))
        store.inbox.scrub(thoroughly=False)
    return sealed


def _records(entry: InboxEntry) -> Iterator[Span | Log]:
    assert entry.kind in ("traces", "logs")
    request = codec.from_protobuf(entry.kind, entry.body)
    return spans_of(request) if isinstance(request, ExportTraceServiceRequest) else logs_of(request)


def _votes_in(record: Span | Log, received_at: datetime) -> list[Feedback]:
    try:
        if isinstance(record, Span):
            return from_otlp.from_span(record, received_at)
        return from_otlp.from_log(record, received_at)
    except Exception as fault:  # noqa: BLE001 - one odd record must not hold up the inbox
        log.warning("feedback in trace %s could not be read: %s", record.proto.trace_id.hex(), describe_fault(fault))
        return []


def _index_rows(sealed: SealedBatch, received_at: datetime) -> Iterator[dict[str, object]]:
    for trace_id, trace in sorted(sealed.traces.items()):
        yield {
            "trace_id": trace_id,
            "raw_batches": str(sealed.batch),
            "raw_bytes": sum(len(row.record) for row in sealed.rows[trace_id]),
            "service": (trace.spans or trace.logs)[0].emitter.service,
            "received_at": received_at,
        }
