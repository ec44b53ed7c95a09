"""Stands in for the inbox, and does the worker's reading at once, so that its coverage is credited to the input."""

from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from pydantic import TypeAdapter

from collector.dialects.retelling import retell
from collector.feedback import from_otlp
from collector.normalize.normalizer import Normalizer
from collector.otlp import codec
from collector.otlp.records import Log, Span, by_trace, logs_of, spans_of
from collector.store import Store, rows
from collector.store.inbox import EntryKind
from schemas.feedback import Feedback
from schemas.jsontext import dumps
from schemas.settings import Settings

NOW = datetime(2026, 10, 1, tzinfo=UTC)

_VOTES = TypeAdapter(list[Feedback])


class Entry(NamedTuple):
    kind: EntryKind
    body: bytes


class Intake:
    def __init__(self, folder: Path) -> None:
        self.store = Store(Settings(data=folder / "data"))
        self.store.inbox = self
        self.entries: list[Entry] = []
        self._normalizer = Normalizer(self.store.settings.normalize)

    def append(self, kind: EntryKind, body: bytes, weight: int = 0) -> None:
        self.entries.append(Entry(kind, body))

    def backlog_bytes(self) -> int:
        return 0

    def read(self) -> int:
        """Reads the entries as the worker would, but hides no fault. Returns a hash of what they came to."""
        records: list[Span | Log] = []
        votes: list[Feedback] = []
        for kind, body in self.entries:
            if kind == "feedback":
                votes += _VOTES.validate_json(body)
            else:
                request = codec.from_protobuf(kind, body)
                records += spans_of(request) if isinstance(request, ExportTraceServiceRequest) else logs_of(request)
        for record in records:
            votes += from_otlp.from_span(record, NOW) if isinstance(record, Span) else from_otlp.from_log(record, NOW)
        drafts = [self._normalizer.read(retell(trace)) for trace in by_trace(records).values()]
        encoder = rows.Encoder(0)
        runs = [encoder.row(run) for run in self._normalizer.assemble(drafts)]
        return hash((repr(runs), dumps([vote.model_dump(exclude={"received_at"}) for vote in votes])))
