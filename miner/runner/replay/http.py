"""Tool results over plain HTTP, and what the other protocols share with it."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import TypeAlias

from starlette.requests import Request
from starlette.responses import Response

from collector.common.http.body import read_body
from miner.runner.replay.recordings import Replay, ServedCall
from schemas.errors import FailmineError
from schemas.jsontext import Json, dumps, loads

Endpoint: TypeAlias = Callable[[Request, Replay], Awaitable[Response]]

MAX_REQUEST_BYTES = 16 << 20

_STATUS = {"unrecorded": 404, "validation_error": 422, "rate_limit": 429, "recorded": 500, "timeout": 504}


async def read_object(request: Request) -> dict[str, Json]:
    try:
        value = loads(await read_body(request, MAX_REQUEST_BYTES) or b"{}")
    except ValueError as error:
        raise FailmineError(f"the body is not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise FailmineError("the body must be one JSON object")
    return value


async def call_tool(request: Request, replay: Replay, name: str, args: Json) -> ServedCall:
    """The replay's answer, after any delay that a fault asks for."""
    served = replay.call(name, args)
    while time.monotonic() < served.at + served.delay_seconds and not await request.is_disconnected():
        await asyncio.sleep(0.02)
    return served


def json_response(value: Json, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(dumps(value), status, headers, media_type="application/json")


def event_stream(events: Iterable[str]) -> Response:
    return Response("".join(f"{event}\n\n" for event in events), media_type="text/event-stream")


async def list_tools(_: Request, replay: Replay) -> Response:
    return json_response(replay.tools)


async def call(request: Request, replay: Replay) -> Response:
    served = await call_tool(request, replay, request.path_params["name"], await read_object(request))
    if not served.failure:
        return json_response(served.output)
    headers = {"Retry-After": "1"} if served.failure == "rate_limit" else None
    return json_response({"error": served.error, "kind": served.failure}, _STATUS[served.failure], headers)
