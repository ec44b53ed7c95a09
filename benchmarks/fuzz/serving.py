"""Calls an HTTP handler in memory, with no socket."""

from collections.abc import Mapping

from starlette.requests import Request
from starlette.types import Message


def request(method: str, url: str, body: bytes, params: Mapping[str, str], encoding: str = "identity") -> Request:
    async def receive() -> Message:
        return {"type": "http.request", "body": body}

    path, _, query = url.partition("?")
    headers = [(b"host", b"localhost"), (b"content-encoding", encoding.encode())]
    scope = {"type": "http", "method": method, "path": path, "query_string": query.encode(), "headers": headers}
    return Request({**scope, "path_params": params}, receive)
