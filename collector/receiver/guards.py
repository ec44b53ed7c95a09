"""What an HTTP request must pass before a route sees it."""

from collections.abc import Collection, Sequence

from pydantic import SecretStr
from starlette.datastructures import Headers
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from collector.common.http.auth import has_valid_token, is_loopback, is_own_host, is_private_host
from collector.common.http.rate_limit import RateLimiter
from schemas.errors import ForbiddenError, TooFrequentError, UnauthorizedError
from schemas.settings import Settings

_BYTES_A_REQUEST = 2048


class HostMiddleware:
    """Middleware that refuses a request for another site's name, unless it cannot have come from that site's page."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._receiver, access = app, settings.receiver, settings.access
        self._names = (*settings.receiver.hostnames, *settings.web.hostnames)
        self._tokens = [token for token in (access.send_token, access.feedback_token, access.read_token) if token]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not self._admits(scope["method"], Headers(scope=scope)):
            raise ForbiddenError("failmine does not answer to this host name; add it to receiver.hostnames")
        await self._app(scope, receive, send)

    def _admits(self, method: str, headers: Headers) -> bool:
        host, bound = headers.get("host"), self._receiver.host
        if host is None or is_own_host(host, bound, self._names) or is_private_host(host):
            return True
        # Senders on a network use any of a machine's names. A browser names the origin of all but its reads.
        if method not in ("GET", "HEAD") and "origin" not in headers and not is_loopback(bound):
            return True
        has_token = bool(self._tokens) and has_valid_token(headers, self._tokens)
        return has_token or headers.get("origin") in self._receiver.cors_origins


def guard_routes(
    routes: Sequence[Route],
    tokens: Sequence[SecretStr | None],
    origins: Collection[str],
    rate: RateLimiter | None = None,
) -> Sequence[Route]:
    """Have these routes check the origin, the token and the rate."""

    def guard(app: ASGIApp) -> ASGIApp:
        async def checked(scope: Scope, receive: Receive, send: Send) -> None:
            headers = Headers(scope=scope)
            # A browser sends some requests without asking first, so leaving out the CORS headers is not enough.
            if "origin" in headers and "*" not in origins and headers["origin"] not in origins:
                raise ForbiddenError("this page's origin is not in receiver.cors_origins")
            if not has_valid_token(headers, tokens):
                raise UnauthorizedError("the token is missing or wrong; send `Authorization: Bearer TOKEN`")
            await app(scope, _rate_limited(scope, receive, rate) if rate else receive, send)

        return checked

    for route in routes:
        route.app = guard(route.app)
    return routes


def _rate_limited(scope: Scope, receive: Receive, rate: RateLimiter) -> Receive:
    sender = scope["client"][0] if scope.get("client") else ""
    if not rate.allows(sender):
        raise TooFrequentError("this address is past receiver.feedback_per_second; slow down")
    rate.charge(sender, 1)

    async def charged() -> Message:
        message = await receive()
        rate.charge(sender, len(message.get("body", b"")) // _BYTES_A_REQUEST)
        return message

    return charged
