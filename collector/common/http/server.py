"""Listening on a port, and running an HTTP application there in the background."""

import errno
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from starlette.types import ASGIApp

from schemas.errors import FailmineError


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Tls(NamedTuple):
    certificate: Path
    key: Path


def listen(address: Address, flag: str) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        return socket.create_server(address, family=family, backlog=1024)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise FailmineError(
                f"port {address.port} is in use. Stop what holds it, or choose another with {flag}."
            ) from None
        raise FailmineError(f"cannot listen on {address}: {error.strerror}. Check --host and {flag}.") from None


@contextmanager
def serve_http(app: ASGIApp, address: Address, flag: str = "--port", tls: Tls | None = None) -> Iterator[str]:
    """Serve until the block ends, and yield the base URL. Requests under way are answered first."""
    import uvicorn

    from collector.common.http.protocol import GuardedProtocol, raise_open_file_limit

    config = uvicorn.Config(
        app,
        http=GuardedProtocol,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=5,
        ssl_certfile=tls.certificate if tls else None,
        ssl_keyfile=tls.key if tls else None,
    )
    config.load()
    raise_open_file_limit()
    server = uvicorn.Server(config)
    with listen(address, flag) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        bound = Address(address.host, listener.getsockname()[1])
        thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.005)
        try:
            yield f"{'https' if tls else 'http'}://{bound}"
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def stop_signal() -> Iterator[threading.Event]:
    """An event that SIGTERM and Ctrl-C set. Enter it before starting servers, so that no signal cuts a drain short."""
    stopping = threading.Event()
    earlier = {number: signal.signal(number, lambda *_: stopping.set()) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield stopping
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
