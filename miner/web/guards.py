"""What every request must pass, and the headers that every answer carries."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from collector.common.http.auth import is_own_host
from schemas.settings.miner import WebSettings

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "content-security-policy": POLICY,
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
}


def is_cross_site(headers: Headers) -> bool:
    """Browsers say where a request comes from. One that says nothing is not a browser's."""
    if "sec-fetch-site" in headers:
        return headers["sec-fetch-site"] not in ("same-origin", "none")
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")


class Guard:
    def __init__(self, app: ASGIApp, settings: WebSettings) -> None:
        self._app, self._settings = app, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("cache-control", "no-cache" if scope["path"].startswith("/static/") else "no-store")
            await send(message)

        given, answer = Headers(scope=scope), self._app
        if not is_own_host(given.get("host", ""), self._settings.host, self._settings.hostnames):
            answer = PlainTextResponse("failmine does not answer to this host name. Add it to web.hostnames.", 400)
        elif scope["method"] not in ("GET", "HEAD") and is_cross_site(given):
            answer = PlainTextResponse("failmine refuses changes that another site asks for.", 403)
        await answer(scope, receive, with_headers)
