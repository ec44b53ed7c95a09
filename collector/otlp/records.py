"""Spans and log records with their resource and scope. Attributes are decoded once, when first read."""

import base64
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeAlias

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, InstrumentationScope, KeyValue
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1 import trace_pb2

from collector.otlp import senders
from schemas.jsontext import Json

Attributes: TypeAlias = dict[str, Json]
_Request: TypeAlias = ExportTraceServiceRequest | ExportLogsServiceRequest

UNKNOWN_SERVICE = "unknown_service"

_PIECE_CHARS = 4096


def is_valid_id(id_: bytes, size: int) -> bool:
    """A trace id has 16 bytes and a span id 8, not all of them zero."""
    return len(id_) == size and any(id_)


def is_one_of(key: str, names: Iterable[str]) -> bool:
    """Whether an attribute has one of these names, after any prefix: dialects give an application's own names one."""
    return any(key == name or key.endswith((f".{name}", f":{name}")) for name in names)


def decode_value(value: AnyValue) -> Json:
    kind = value.WhichOneof("value")
    if kind == "kvlist_value":
        return decode_attributes(value.kvlist_value.values)
    if kind == "array_value":
        return [decode_value(item) for item in value.array_value.values]
    if kind == "bytes_value":
        return base64.b64encode(value.bytes_value).decode()
    if kind == "double_value" and not math.isfinite(value.double_value):
        return None
    return getattr(value, kind) if kind else None


def decode_attributes(pairs: Sequence[KeyValue]) -> Attributes:
    # Nearly every value is text, and asking for its kind first would double the cost. A slice is quicker to walk.
    return {pair.key: pair.value.string_value or decode_value(pair.value) for pair in pairs[:]}


@lru_cache(maxsize=4)
def _resource_attributes(encoded: bytes) -> Attributes:
    """Shared, and so never changed. A copy for each scope and trace would multiply a large resource."""
    return decode_attributes(Resource.FromString(encoded).attributes)


class Emitter:
    """The resource and instrumentation scope that a group of records came from."""

    __slots__ = ("resource", "resource_bytes", "scope", "scope_bytes", "sender", "service")

    def __init__(self, resource_bytes: bytes, scope_bytes: bytes) -> None:
        self.resource_bytes, self.scope_bytes = resource_bytes, scope_bytes
        self.resource = _resource_attributes(resource_bytes)
        self.scope = InstrumentationScope.FromString(scope_bytes).name
        self.service = str(self.resource.get("service.name") or UNKNOWN_SERVICE)
        self.sender = senders.sender_of_scope(self.scope)


class Span:
    __slots__ = ("_attributes", "emitter", "pieces", "proto")

    def __init__(self, proto: trace_pb2.Span, emitter: Emitter) -> None:
        self.proto, self.emitter = proto, emitter
        self._attributes: Attributes | None = None
        self.pieces: dict[str, list[str]] | None = None  # of each long text, in a packed span

    @property
    def attributes(self) -> Attributes:
        """A packed span makes them anew each time, so keep them only briefly."""
        if self._attributes is None:
            self._attributes = decode_attributes(self.proto.attributes)
        if self.pieces:
            return self._attributes | {key: "".join(pieces) for key, pieces in self.pieces.items()}
        return self._attributes

    @property
    def sender(self) -> str | None:
        return self.emitter.sender

    def copy(self) -> "Span":
        """Its attributes are held only in decoded form, so it cannot be stored."""
        bare = trace_pb2.Span.FromString(self.proto.SerializeToString())
        bare.ClearField("attributes")
        copied = Span(trace_pb2.Span.FromString(bare.SerializeToString()), self.emitter)  # clearing frees nothing
        copied._attributes = dict(self.attributes)
        return copied

    def pack(self, known: dict[str, str]) -> "Span":
        """A copy that shares its texts with the other spans packed with `known`, a long text piece by piece.

        Each call of a run resends the prompt before it, so the prompts together grow with the square of the run.
        """
        packed, share = self.copy(), known.setdefault
        given, packed._attributes, packed.pieces = packed.attributes, {}, {}
        for key, value in given.items():
            if type(value) is str and len(value) > 2 * _PIECE_CHARS:
                cut = (value[at : at + _PIECE_CHARS] for at in range(0, len(value), _PIECE_CHARS))
                packed.pieces[key], value = [share(piece, piece) for piece in cut], ""
            packed._attributes[share(key, key)] = share(value, value) if type(value) is str else value
        return packed


class Log:
    __slots__ = ("attributes", "body", "emitter", "proto")

    def __init__(self, proto: logs_pb2.LogRecord, emitter: Emitter) -> None:
        self.proto, self.emitter = proto, emitter
        self.attributes = decode_attributes(proto.attributes)
        self.body = decode_value(proto.body)

    @property
    def event_name(self) -> str:
        """Emitters put the name in any of four places."""
        in_body = self.body.get("event.name") if isinstance(self.body, dict) else None
        stated = self.attributes.get("event.name") or self.attributes.get("microsoft.custom_event.name")
        own = self.proto.event_name
        if stated and own.startswith("event "):  # Rust's `tracing` names a record by its place in the source
            return str(stated)
        return str(own or stated or in_body or "")

    @property
    def sender(self) -> str | None:
        return self.emitter.sender or senders.sender_of_event(self.event_name)

    @property
    def is_kept(self) -> bool:
        """Other log records say nothing about an agent's run."""
        name, sender = self.event_name, self.sender
        if sender and senders.is_read(sender, name, self.attributes, self.body):
            return True
        if sender == senders.GEMINI_CLI and name == "gen_ai.client.inference.operation.details":
            return False  # a second and a third copy of each prompt
        return name.startswith("gen_ai.") or any(key.startswith("gen_ai.") for key in self.attributes)


@dataclass(slots=True)
class RawTrace:
    """All that has arrived for one trace, in no order, resent records included."""

    trace_id: str
    spans: list[Span] = field(default_factory=list)
    logs: list[Log] = field(default_factory=list)

    def add(self, record: Span | Log) -> None:
        if isinstance(record, Span):
            self.spans.append(record)
        else:
            self.logs.append(record)


def spans_of(request: ExportTraceServiceRequest) -> Iterator[Span]:
    for group in request.resource_spans:
        resource = group.resource.SerializeToString()
        for scoped in group.scope_spans:
            emitter = Emitter(resource, scoped.scope.SerializeToString())
            for span in scoped.spans:
                yield Span(span, emitter)


def logs_of(request: ExportLogsServiceRequest) -> Iterator[Log]:
    for group in request.resource_logs:
        resource = group.resource.SerializeToString()
        for scoped in group.scope_logs:
            emitter = Emitter(resource, scoped.scope.SerializeToString())
            for record in scoped.log_records:
                yield Log(record, emitter)


def by_trace(records: Iterable[Span | Log]) -> dict[str, RawTrace]:
    """Group records by trace, in order of first arrival. A log record that belongs with none is left out."""
    traces: dict[str, RawTrace] = {}
    for record in records:
        trace_id = record.proto.trace_id.hex()
        # Gemini CLI starts a trace for each call, and logs the user's message and the answers outside them all.
        if (not trace_id or record.emitter.sender == senders.GEMINI_CLI) and (sender := record.sender):
            trace_id = senders.made_up_trace(sender, record.attributes, record.emitter.resource) or trace_id
        if trace_id:
            if trace_id not in traces:
                traces[trace_id] = RawTrace(trace_id)
            traces[trace_id].add(record)
    return traces


def by_resource(request: _Request) -> Iterator[tuple[Resource, Iterator[tuple[InstrumentationScope, Any]]]]:
    """Each resource with its scopes, and each of those with its spans or log records."""
    if isinstance(request, ExportTraceServiceRequest):
        return ((g.resource, ((it.scope, it.spans) for it in g.scope_spans)) for g in request.resource_spans)
    return ((g.resource, ((it.scope, it.log_records) for it in g.scope_logs)) for g in request.resource_logs)


def attribute_lists(request: _Request) -> Iterator[Sequence[KeyValue]]:
    """Those of each resource, scope, span, event, link and log record."""
    has_spans = isinstance(request, ExportTraceServiceRequest)
    for resource, scopes in by_resource(request):
        yield resource.attributes
        for scope, records in scopes:
            yield scope.attributes
            for record in records:
                yield record.attributes
                if has_spans:
                    yield from (part.attributes for part in (*record.events, *record.links))
