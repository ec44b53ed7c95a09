"""What an HTTP request must pass before a route sees it."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Collection, Sequence

from pydantic import SecretStr
from starlette.datastructures import Headers
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from collector.access import carries, is_loopback
from collector.hosts import is_own_host, is_private_host
from collector.receive.refusals import ForbiddenError, TooFrequentError, UnauthorizedError
from schemas.errors import UnavailableError
from schemas.settings import Settings

SILENCE_SECONDS, BODY_SECONDS = 10.0, 120.0
HOLD = "failmine.hold"  # in a request's scope: counts bytes against the memory that all bodies share

_SMALL_BYTES = 256 << 10
_BURST_SECONDS = 20
_BYTES_A_REQUEST = 2048
_MOST_SENDERS = 10_000


class Bodies:
    """Middleware that bounds how long a body may take to arrive, and how much all of them hold at once."""

    def __init__(self, app: ASGIApp, most_bytes: int) -> None:
        self._app, self._most = app, most_bytes
        self._held: dict[int, int] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        key, deadline = id(scope), time.monotonic() + BODY_SECONDS

        def hold(size: int) -> None:
            self._held[key] = own = self._held.get(key, 0) + size
            # A small request always gets through, whoever is hoarding.
            if own > _SMALL_BYTES and sum(self._held.copy().values()) > self._most:
                raise UnavailableError("too many large requests are arriving at once")

        async def timely() -> Message:
            try:
                async with asyncio.timeout(min(SILENCE_SECONDS, deadline - time.monotonic())):
                    message = await receive()
            except TimeoutError:
                raise UnavailableError("the body did not arrive in time") from None
            hold(len(message.get("body", b"")))
            return message

        scope[HOLD] = hold
        try:
            await self._app(scope, timely, send)
        finally:
            self._held.pop(key, None)


class Hosts:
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
        return headers.get("origin") in self._receiver.cors_origins or bool(
            self._tokens and carries(headers, self._tokens)
        )


class Rate:
    """A token bucket for each address. A large body is paid for afterwards, by waiting."""

    def __init__(self, per_second: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._per_second, self._clock = per_second, clock
        self._paid_until: OrderedDict[str, float] = OrderedDict()

    def admit(self, sender: str) -> None:
        if self._paid_until.get(sender, 0) - self._clock() > _BURST_SECONDS:
            raise TooFrequentError("this address is past receiver.feedback_per_second; slow down")

    def charge(self, sender: str, requests: float) -> None:
        since = max(self._paid_until.pop(sender, 0), self._clock())
        self._paid_until[sender] = since + requests / self._per_second
        if len(self._paid_until) > _MOST_SENDERS:
            self._paid_until.popitem(last=False)


def guarded(
    routes: Sequence[Route], tokens: Sequence[SecretStr | None], origins: Collection[str], rate: Rate | None = None
) -> Sequence[Route]:
    def guard(app: ASGIApp) -> ASGIApp:
        async def checked(scope: Scope, receive: Receive, send: Send) -> None:
            headers = Headers(scope=scope)
            # A browser sends some requests without asking first, so leaving out the CORS headers is not enough.
            if "origin" in headers and "*" not in origins and headers["origin"] not in origins:
                raise ForbiddenError("this page's origin is not in receiver.cors_origins")
            if not carries(headers, tokens):
                raise UnauthorizedError("the token is missing or wrong; send `Authorization: Bearer TOKEN`")
            await app(scope, _metered(scope, receive, rate) if rate else receive, send)

        return checked

    for route in routes:
        route.app = guard(route.app)
    return routes


def _metered(scope: Scope, receive: Receive, rate: Rate) -> Receive:
    sender = scope["client"][0] if scope.get("client") else ""
    rate.admit(sender)
    rate.charge(sender, 1)

    async def charged() -> Message:
        message = await receive()
        rate.charge(sender, len(message.get("body", b"")) // _BYTES_A_REQUEST)
        return message

    return charged
