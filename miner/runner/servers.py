"""The servers that an agent talks to in a trial: replayed tools and model, and a receiver for its spans."""

import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from socketserver import BaseRequestHandler, ThreadingTCPServer
from typing import Self
from urllib.parse import urlsplit

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from collector.common.http.server import Address, serve_http
from collector.normalize.normalizer import Normalizer
from collector.otlp.codec import OtlpRequest, OtlpSignal, from_protobuf
from collector.otlp.records import Log, Span, by_trace, logs_of, spans_of
from collector.otlp.scanner import scan_request
from collector.receiver.grpc import serve_grpc
from collector.receiver.http import ErrorMiddleware, otlp_routes
from collector.receiver.validation import Receipt, drop_invalid_spans, drop_other_logs
from miner.runner.replay import http, mcp, model
from miner.runner.replay.http import Endpoint, json_response
from miner.runner.replay.recordings import Replay
from schemas.errors import FailmineError, TooLargeError
from schemas.settings.collector import NormalizeSettings
from schemas.trajectory import Trajectory
from schemas.trial import TRIAL_ATTRIBUTE

HOST = "127.0.0.1"
MAX_CAPTURE_MIB = 256

_HTTP2_PREFACE = b"PRI "
_MAX_EXPORT_BYTES = 64 << 20
_ENDPOINTS: tuple[tuple[str, str, Endpoint], ...] = (
    ("GET", "tools", http.list_tools),
    ("POST", "tools/{name:path}", http.call),
    ("POST", "mcp", mcp.handle),
    ("GET", "v1/models", model.models),
    ("POST", "v1/chat/completions", model.chat_completions),
    ("POST", "v1/responses", model.responses),
)


class SpanCapture:
    """The spans that one trial's agent exports. They stay in memory and never reach a store."""

    def __init__(self, trial_id: str) -> None:
        self._trial_id, self._bytes = trial_id, 0
        self._records: list[Span | Log] = []

    @property
    def problem(self) -> str | None:
        over = self._bytes > MAX_CAPTURE_MIB << 20
        return f"the agent exported more than {MAX_CAPTURE_MIB} MiB of spans in one trial" if over else None

    def add(self, request: OtlpRequest) -> Receipt:
        self._bytes += request.ByteSize()
        if self.problem:
            raise TooLargeError(self.problem)
        records: list[Span | Log]
        if isinstance(request, ExportTraceServiceRequest):
            receipt, records = drop_invalid_spans(request), list(spans_of(request))
        else:
            receipt, records = drop_other_logs(request), list(logs_of(request))
        # An agent that builds its own resource has no mark. Another trial's mark means that a span came late.
        self._records += [
            r for r in records if r.emitter.resource.get(TRIAL_ATTRIBUTE, self._trial_id) == self._trial_id
        ]
        return receipt

    def trajectories(self, settings: NormalizeSettings) -> list[Trajectory]:
        normalizer = Normalizer(settings)
        drafts = [normalizer.read(trace) for trace in by_trace(self._records).values() if trace.spans]
        groups = [[draft] for draft in drafts if not draft.links] + [[draft for draft in drafts if draft.links]]
        runs = [run for group in groups if group for run in normalizer.assemble(group)]
        return sorted(runs, key=lambda run: run.started_at)


@dataclass(frozen=True)
class TrialSession:
    """One trial's recordings, spans and addresses."""

    trial_id: str
    replay: Replay
    capture: SpanCapture
    replay_url: str
    otlp_url: str


class TrialServers:
    """They serve one trial at a time, so whatever arrives is that trial's."""

    def __init__(self) -> None:
        self._session: TrialSession | None = None

    def __enter__(self) -> Self:
        routes = [*otlp_routes(self._export, _MAX_EXPORT_BYTES), *(self._route(*each) for each in _ENDPOINTS)]
        app = Starlette(routes=routes, middleware=[Middleware(ErrorMiddleware)])
        with ExitStack() as servers:
            self._url = servers.enter_context(serve_http(app, Address(HOST, 0)))
            grpc = servers.enter_context(serve_grpc(self._export, Address(HOST, 0), _MAX_EXPORT_BYTES))
            self._otlp = servers.enter_context(_share_port(Address(HOST, urlsplit(self._url).port or 0), grpc))
            self._servers = servers.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._servers.close()

    @contextmanager
    def session(self, replay: Replay) -> Iterator[TrialSession]:
        trial_id = secrets.token_hex(8)  # in every address, so that nothing else on the machine can read the recording
        self._session = TrialSession(
            trial_id, replay, SpanCapture(trial_id), f"{self._url}/{trial_id}", f"http://{self._otlp}"
        )
        try:
            yield self._session
        finally:
            self._session = None

    def _export(self, signal: OtlpSignal, body: bytes) -> Receipt:
        scan_request(signal, body)
        request = from_protobuf(signal, body)
        return session.capture.add(request) if (session := self._session) else Receipt()

    def _route(self, method: str, path: str, endpoint: Endpoint) -> Route:
        async def answer(request: Request) -> Response:
            session = self._session
            if not session or request.path_params["trial_id"] != session.trial_id:
                return json_response({"error": "this trial is over"}, 410)
            try:
                return await endpoint(request, session.replay)
            except FailmineError as error:
                return json_response({"error": str(error)}, 413 if isinstance(error, TooLargeError) else 400)

        return Route(f"/{{trial_id}}/{path}", answer, methods=[method])


@contextmanager
def _share_port(http: Address, grpc: Address) -> Iterator[Address]:
    """One port for OTLP over gRPC and over HTTP. An agent is given one endpoint, and its code picks the protocol."""

    class Forwarder(BaseRequestHandler):
        def handle(self) -> None:
            client: socket.socket = self.request
            with suppress(OSError):
                first = client.recv(len(_HTTP2_PREFACE), socket.MSG_WAITALL)
                with socket.create_connection(grpc if first == _HTTP2_PREFACE else http) as server:
                    server.sendall(first)
                    answers = threading.Thread(target=_copy, args=(server, client), daemon=True)
                    answers.start()
                    _copy(client, server)
                    answers.join()

    with ThreadingTCPServer((http.host, 0), Forwarder) as listener:
        listener.daemon_threads = True
        threading.Thread(target=listener.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield Address(http.host, listener.server_address[1])
        finally:
            listener.shutdown()


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)
