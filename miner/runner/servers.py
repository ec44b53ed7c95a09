"""The servers that an agent talks to in a trial: the replay, the model proxy, and a receiver for its spans."""

import secrets
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Self

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from collector.common.http.server import Address
from collector.otlp.records import Log, Span
from miner.runner import recorded_model
from miner.runner.proxy import ModelProxy
from miner.runner.replay import http, mcp
from miner.runner.replay.http import Endpoint, json_response
from miner.runner.replay.recordings import Replay, ServedCall
from miner.runner.spans import HOST, SpanCapture, serve_otlp
from schemas.errors import FailmineError, TooLargeError

_EVERY_METHOD = ("GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_ENDPOINTS: tuple[tuple[str, str, Endpoint], ...] = (
    ("GET", "tools", http.list_tools),
    ("POST", "tools/{name:path}", http.call),
    ("POST", "mcp", mcp.handle),
    ("GET", "v1/models", recorded_model.models),
    ("POST", "v1/chat/completions", recorded_model.chat_completions),
    ("POST", "v1/responses", recorded_model.responses),
)


@dataclass(frozen=True)
class TrialSession:
    """One trial's recordings, spans and addresses."""

    trial_id: str
    replay: Replay
    proxy: ModelProxy | None
    capture: SpanCapture
    replay_url: str
    otlp_url: str
    called: list[ServedCall] = field(default_factory=list)  # what the agent's own code asked of the replay

    @property
    def proxy_url(self) -> str:
        return f"{self.replay_url}/proxy"


class TrialServers:
    """They serve one trial at a time, so whatever arrives is that trial's."""

    def __init__(self) -> None:
        self._session: TrialSession | None = None
        self._servers = ExitStack()

    def __enter__(self) -> Self:
        routes = [self._route([method], path, partial(_replay, endpoint)) for method, path, endpoint in _ENDPOINTS]
        routes.append(self._route(_EVERY_METHOD, "proxy/{path:path}", _proxy))
        self._url, self._otlp_url = self._servers.enter_context(serve_otlp(self._receive, Address(HOST, 0), routes))
        return self

    def __exit__(self, *_: object) -> None:
        self._servers.close()

    @contextmanager
    def session(self, replay: Replay, proxy: ModelProxy | None = None) -> Iterator[TrialSession]:
        trial_id = secrets.token_hex(8)  # in every address, so that nothing else on the machine can read the recording
        url = f"{self._url}/{trial_id}"
        self._session = TrialSession(trial_id, replay, proxy, SpanCapture(trial_id), url, self._otlp_url)
        try:
            yield self._session
        finally:
            self._session = None

    def _receive(self, records: Sequence[Span | Log]) -> None:
        if session := self._session:
            session.capture.add(records)

    def _route(
        self, methods: Sequence[str], path: str, serve: Callable[[Request, TrialSession], Awaitable[Response]]
    ) -> Route:
        async def answer(request: Request) -> Response:
            session = self._session
            if not session or request.path_params["trial_id"] != session.trial_id:
                return json_response({"error": "this trial is over"}, 410)
            try:
                return await serve(request, session)
            except FailmineError as error:
                return json_response({"error": str(error)}, 413 if isinstance(error, TooLargeError) else 400)

        return Route(f"/{{trial_id}}/{path}", answer, methods=methods)


async def _replay(endpoint: Endpoint, request: Request, session: TrialSession) -> Response:
    served, before = session.replay.served, len(session.replay.served)
    try:
        return await endpoint(request, session.replay)
    finally:
        noted = {id(call) for call in session.called}  # by a request that overlapped this one
        session.called.extend(call for call in served[before:] if id(call) not in noted)


async def _proxy(request: Request, session: TrialSession) -> Response:
    if not session.proxy:
        return json_response({"error": "this trial has no model proxy"}, 404)
    return await session.proxy.handle(request)
