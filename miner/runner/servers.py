"""The servers that an agent talks to. A stage holds one trial at a time, so whatever arrives is that trial's."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from collector.common.http.server import Address, serve_http
from collector.otlp.codec import Signal, from_protobuf
from collector.otlp.scanner import scan_request
from collector.receiver.grpc import serve_grpc
from collector.receiver.http import ErrorMiddleware, otlp_routes
from collector.receiver.validation import Receipt
from miner.runner.capture import Capture
from miner.runner.port_mux import share_port
from miner.runner.replay import http, mcp, model
from miner.runner.replay.http import Endpoint, json_response
from miner.runner.replay.recordings import Replay
from schemas.errors import FailmineError, TooLargeError

HOST = "127.0.0.1"

_MAX_EXPORT_BYTES = 64 << 20
_ENDPOINTS: tuple[tuple[str, str, Endpoint], ...] = (
    ("GET", "tools", http.list_tools),
    ("POST", "tools/{name:path}", http.call),
    ("POST", "mcp", mcp.handle),
    ("GET", "v1/models", model.models),
    ("POST", "v1/chat/completions", model.chat_completions),
    ("POST", "v1/responses", model.responses),
)


@dataclass(frozen=True)
class Session:
    """One trial's side of a stage."""

    trial_id: str
    replay: Replay
    capture: Capture
    replay_url: str
    otlp_url: str


class TrialServers:
    def __init__(self) -> None:
        self._session: Session | None = None

    def __enter__(self) -> Self:
        routes = [*otlp_routes(self._export, _MAX_EXPORT_BYTES), *(self._route(*each) for each in _ENDPOINTS)]
        app = Starlette(routes=routes, middleware=[Middleware(ErrorMiddleware)])
        with ExitStack() as servers:
            self._url = servers.enter_context(serve_http(app, Address(HOST, 0)))
            grpc = servers.enter_context(serve_grpc(self._export, Address(HOST, 0), _MAX_EXPORT_BYTES))
            self._otlp = servers.enter_context(share_port(Address(HOST, urlsplit(self._url).port or 0), grpc))
            self._servers = servers.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._servers.close()

    @contextmanager
    def session(self, replay: Replay) -> Iterator[Session]:
        trial_id = secrets.token_hex(8)  # in every address, so that nothing else on the machine can read the recording
        self._session = Session(trial_id, replay, Capture(trial_id), f"{self._url}/{trial_id}", f"http://{self._otlp}")
        try:
            yield self._session
        finally:
            self._session = None

    def _export(self, signal: Signal, body: bytes) -> Receipt:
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
