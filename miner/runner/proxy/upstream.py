"""Requests to a model's real endpoint. No error repeats an address, header or body, as any may hold a key."""

import re
import ssl
from base64 import b64encode
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self
from urllib.parse import quote, unquote

from miner.runner.proxy.endpoints import Endpoint
from miner.runner.proxy.errors import RefusedError, UnreachableError
from miner.runner.proxy.protocols.base import Target

if TYPE_CHECKING:
    import httpx

MAX_BODY_MIB = 64

_TIMEOUTS = {"connect": 30.0, "read": 600.0, "write": 600.0, "pool": 600.0}
_BUNDLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_PER_CONNECTION = re.compile(
    "host|connection|keep-alive|te|trailer|upgrade|expect|proxy-.*|content-length|.*-encoding|date|server"
)
_KEY_OR_CREDIT = re.compile(rb"api[ _]key|credit balance|billing", re.IGNORECASE)  # some say so with a 400


class UpstreamResponse(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes

    def trouble(self, endpoint: Endpoint) -> str | None:
        """What went wrong, unless the request itself was at fault."""
        said = f"{endpoint} answered {self.status}"
        if self.status in (401, 402, 403) or (self.status == 400 and _KEY_OR_CREDIT.search(self.body)):
            return f"{said}. Check the agent's key and credit, and that {endpoint.variable} is its real endpoint"
        if self.status == 404:
            return f"{said}. Check the model's name, and that {endpoint.variable} is the agent's real endpoint"
        if self.status == 429:
            return f"{said}, a rate limit. Try later, or lower --jobs"
        return f"{said}. Try later" if self.status in (407, 408, 409) or self.status >= 500 else None


class Network:
    """The proxies and certificate authorities that the agent's own client would have used."""

    def __init__(self, inherited: Mapping[str, str]) -> None:
        self._inherited = inherited

    def transport(self, endpoint: Endpoint) -> "httpx.AsyncHTTPTransport":
        import httpx

        trust = self._trust if endpoint.url.scheme == "https" else False
        try:
            return httpx.AsyncHTTPTransport(verify=trust, proxy=self._proxy(endpoint), trust_env=False)
        except (ValueError, ImportError, httpx.InvalidURL):
            raise UnreachableError("HTTPS_PROXY, HTTP_PROXY or ALL_PROXY is not an http or https address") from None

    def _proxy(self, endpoint: Endpoint) -> str | None:
        from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

        host, direct = endpoint.url.netloc.rpartition("@")[2], {"no": self._variable("no_proxy") or ""}
        if endpoint.url.hostname in ("127.0.0.1", "::1") or proxy_bypass_environment(host, direct):
            return None
        proxy = self._variable(f"{endpoint.url.scheme}_proxy") or self._variable("all_proxy")
        return f"http://{proxy}" if proxy and "://" not in proxy else proxy

    def _variable(self, name: str) -> str | None:
        return self._inherited.get(name) or self._inherited.get(name.upper()) or None

    @cached_property
    def _trust(self) -> ssl.SSLContext:
        import httpx

        context = httpx.create_ssl_context(trust_env=False)
        context.load_default_certs()
        for name in (*_BUNDLES, "SSL_CERT_DIR"):
            if path := self._inherited.get(name):
                try:
                    context.load_verify_locations(*((path, None) if name in _BUNDLES else (None, path)))
                except OSError:
                    raise UnreachableError(f"{name} names no readable certificates. Correct it, or unset it") from None
        return context


class Upstream:
    """A connection for one of the agent's requests. It uses httpx's transport, since its client logs addresses."""

    def __init__(self, network: Network, endpoint: Endpoint, headers: Iterable[tuple[bytes, bytes]]) -> None:
        self.endpoint, self._transport = endpoint, network.transport(endpoint)
        self._headers = {name: value for name, value in headers if not _PER_CONNECTION.fullmatch(name.decode())}
        if endpoint.url.username:
            pair = f"{unquote(endpoint.url.username)}:{unquote(endpoint.url.password or '')}"
            self._headers[b"authorization"] = b"Basic " + b64encode(pair.encode())

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._transport.aclose()

    async def ask_model(self, target: Target, body: bytes) -> UpstreamResponse:
        # A gateway would answer a repeated idempotency key with the first round's reply.
        headers = {name: value for name, value in self._headers.items() if b"idempotency" not in name}
        headers |= {b"accept": b"application/json", b"content-type": b"application/json"}
        answer = await self._send("POST", target, headers, body)
        if 300 <= answer.status < 400:  # the agent's client would follow it, and so go round the proxy
            raise RefusedError(f"{self.endpoint} redirects. Set {self.endpoint.variable} to where it leads")
        return answer

    async def forward(self, method: str, target: Target, body: bytes) -> UpstreamResponse:
        return await self._send(method, target, self._headers, body)

    async def _send(self, method: str, target: Target, headers: dict[bytes, bytes], body: bytes) -> UpstreamResponse:
        import httpx

        real = self.endpoint.url
        path = quote(target.path, safe="/:@")
        url = real._replace(netloc=real.netloc.rpartition("@")[2], path=path, query=target.query, fragment="")
        received = bytearray()
        try:
            request = httpx.Request(
                method, url.geturl(), headers=headers, content=body, extensions={"timeout": _TIMEOUTS}
            )
            response = await self._transport.handle_async_request(request)
            async for piece in response.aiter_bytes():
                received += piece
                if len(received) > MAX_BODY_MIB << 20:
                    raise RefusedError(f"{self.endpoint} answered with more than {MAX_BODY_MIB} MiB")
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            untrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
            cause = "its certificate is not trusted" if untrusted else type(error).__name__
            check = "SSL_CERT_FILE" if untrusted else f"{self.endpoint.variable} and the network"
            raise UnreachableError(f"{self.endpoint} could not be reached ({cause}). Check {check}") from None
        sent = {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in response.headers.raw}
        kept = {name: value for name, value in sent.items() if not _PER_CONNECTION.fullmatch(name)}
        return UpstreamResponse(response.status_code, kept, bytes(received))
