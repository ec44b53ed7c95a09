"""OTLP over HTTP, as protobuf or JSON."""

from collections.abc import Callable, Sequence
from functools import partial

from google.protobuf.message import Message
from google.rpc.status_pb2 import Status
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from collector.common.http.body import read_body
from collector.common.http.errors import RETRY_SECONDS, Refusal, refusal_for
from collector.otlp import codec
from collector.receiver.receiver import ExportFunction, export_response
from schemas.errors import UnsupportedTypeError

PROTOBUF, JSON = "application/x-protobuf", "application/json"

_PREFIXES = ("", "/api/public/otel")  # Langfuse's clients add the second to their base URL


def _media_type(request: Request) -> str:
    stated = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    return PROTOBUF if stated == "application/protobuf" else stated


def _reply(request: Request, message: Message, status: int = 200) -> Response:
    if _media_type(request) == PROTOBUF:
        return Response(message.SerializeToString(), status, media_type=PROTOBUF)
    return Response(codec.to_json(message), status, media_type=JSON)


def otlp_routes(export: ExportFunction, limit_bytes: int) -> Sequence[Route]:
    def handle(signal: codec.OtlpSignal, kind: str, body: bytes) -> Message:
        if kind == JSON:
            body = codec.from_json(signal, body or b"{}").SerializeToString()
        return export_response(signal, export(signal, body))

    async def receive(request: Request, signal: codec.OtlpSignal | None) -> Response:
        kind = _media_type(request)
        if kind not in (PROTOBUF, JSON):
            raise UnsupportedTypeError(f"Content-Type must be {PROTOBUF} or {JSON}")
        body = await read_body(request, limit_bytes)
        # An empty message is also the whole of a successful answer to metrics.
        return _reply(request, await run_in_threadpool(handle, signal, kind, body) if signal else Status())

    signals: dict[str, codec.OtlpSignal | None] = {"traces": "traces", "logs": "logs", "metrics": None}
    return [
        Route(f"{prefix}/v1/{name}", partial(receive, signal=signal), methods=["POST"])
        for prefix in _PREFIXES
        for name, signal in signals.items()
    ]


class ErrorMiddleware:
    """Middleware that answers any fault with a `google.rpc.Status`, in the request's own encoding."""

    def __init__(self, app: ASGIApp, refused: Callable[[Refusal], None] | None = None) -> None:
        self._app, self._refused = app, refused

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._app(scope, receive, send)
        except ClientDisconnect:
            return
        except Exception as fault:  # noqa: BLE001 - see `refusal_for`
            answer = refusal_for(fault)
            if self._refused:
                self._refused(answer)
            reply = _reply(Request(scope), Status(code=answer.grpc.value[0], message=answer.message), answer.http)
            if answer.retryable:
                reply.headers["Retry-After"] = str(RETRY_SECONDS)
            await reply(scope, receive, send)
