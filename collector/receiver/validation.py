"""Takes out of a request the records that cannot be kept, and leaves their neighbours."""

from typing import NamedTuple

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from collector.otlp.records import Emitter, Log, is_valid_id

_HINT = "ids are 16 bytes (trace) and 8 bytes (span), not all zeros, and hex in JSON"


class Receipt(NamedTuple):
    """How many records of a request were kept, and why the others were not."""

    accepted: int = 0
    rejected: int = 0
    reason: str = ""


def _problem(span: Span) -> str | None:
    if not is_valid_id(span.trace_id, 16):
        return "trace id"
    if not is_valid_id(span.span_id, 8):
        return "span id"
    return None if len(span.parent_span_id) in (0, 8) else "parent span id"


def screen_spans(request: ExportTraceServiceRequest) -> Receipt:
    """Remove the spans whose ids are invalid."""
    accepted, problems = 0, []
    for group in request.resource_spans:
        for scoped in group.scope_spans:
            if found := [problem for span in scoped.spans if (problem := _problem(span))]:
                problems += found
                kept = [span for span in scoped.spans if not _problem(span)]
                del scoped.spans[:]
                scoped.spans.extend(kept)
            accepted += len(scoped.spans)
    reason = f"invalid {' or '.join(sorted(set(problems)))}: {_HINT}" if problems else ""
    return Receipt(accepted, len(problems), reason)


def screen_logs(request: ExportLogsServiceRequest) -> Receipt:
    """An application's ordinary logs are accepted and discarded, as metrics are."""
    accepted, emitter = 0, Emitter(b"", b"")
    for group in request.resource_logs:
        for scoped in group.scope_logs:
            kept = [record for record in scoped.log_records if Log(record, emitter).is_genai]
            for record in kept:
                # The specification has a record with an invalid id belong to no trace.
                if not is_valid_id(record.trace_id, 16):
                    record.trace_id = b""
                if not is_valid_id(record.span_id, 8):
                    record.span_id = b""
            del scoped.log_records[:]
            scoped.log_records.extend(kept)
            accepted += len(kept)
    return Receipt(accepted)
