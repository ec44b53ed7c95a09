"""The running collector: both transports and a worker."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from typing import NamedTuple

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.routing import Route

from collector.common.http.auth import has_valid_token, load_tls, refuse_open
from collector.common.http.body import BodyLimitMiddleware
from collector.common.http.rate_limit import RateLimiter
from collector.common.http.server import Address, serve_http
from collector.receiver.feedback import feedback_routes
from collector.receiver.grpc import serve_grpc
from collector.receiver.guards import HostMiddleware, guard_routes
from collector.receiver.http import ErrorMiddleware, otlp_routes
from collector.receiver.receiver import Receiver
from collector.server.health import Monitor
from collector.store import Store
from collector.worker.supervisor import Supervisor
from schemas.errors import UnauthorizedError
from schemas.settings import Settings


class ServerUrls(NamedTuple):
    http: str
    grpc: str | None


def build_app(settings: Settings, receiver: Receiver, monitor: Monitor) -> Starlette:
    access, origins, limit = settings.access, settings.receiver.cors_origins, settings.receiver.max_body_mib << 20
    routes = [
        *guard_routes([Route("/metrics", monitor.metrics)], [access.read_token], ()),
        Route("/healthz", monitor.live),
        Route("/readyz", monitor.ready),
    ]
    if settings.receiver.role != "worker":
        votes = feedback_routes(receiver.accept_feedback, settings.feedback)
        rate = RateLimiter(settings.receiver.feedback_per_second)
        routes[:0] = [
            *guard_routes(otlp_routes(receiver.export, limit), [access.send_token], origins),
            *guard_routes(votes, [access.feedback_token, access.send_token], origins, rate),
        ]
    cors = Middleware(CORSMiddleware, allow_origins=origins, allow_methods=["*"], allow_headers=["*"])
    guards = [
        Middleware(ErrorMiddleware, monitor.refused),
        Middleware(HostMiddleware, settings),
        Middleware(BodyLimitMiddleware, max(4 * limit, 256 << 20)),
    ]
    app = Starlette(routes=routes, middleware=[cors, *guards] if origins else guards)
    app.router.redirect_slashes = False  # the Python exporter takes a redirect for success
    return app


@contextmanager
def serve_collector(store: Store) -> Iterator[ServerUrls]:
    """When the block ends the listeners stop, and then the worker finishes what they acknowledged."""
    settings, access = store.settings.receiver, store.settings.access
    receives, works = settings.role != "worker", settings.role != "receiver"
    token = "send_token" if receives else "read_token"
    refuse_open(settings.host, access, bool(getattr(access, token)), token)
    tls, receiver, supervisor = load_tls(access), Receiver(store), Supervisor(store.settings) if works else None
    monitor = Monitor(store, receiver, supervisor)

    def admit(metadata: Mapping[str, str]) -> None:
        if not has_valid_token(metadata, [access.send_token]):
            raise UnauthorizedError("the token is missing or wrong; send `authorization: Bearer TOKEN`")

    grpc_server = serve_grpc(
        receiver.export,
        Address(settings.host, settings.grpc_port),
        settings.max_body_mib << 20,
        tls=tls,
        admit=admit,
        refused=monitor.refused,
    )
    app = build_app(store.settings, receiver, monitor)
    http_server = serve_http(app, Address(settings.host, settings.http_port), "--http-port", tls)
    with ExitStack() as worker, grpc_server if receives else nullcontext() as grpc, http_server as http:
        if supervisor:
            worker.enter_context(supervisor)
        yield ServerUrls(http, grpc and f"{'https' if tls else 'http'}://{grpc}")
