from contextlib import ExitStack
from types import SimpleNamespace

import grpc
import httpx
import pytest

from collector.common.http.server import Address, serve_http
from collector.receiver.grpc import serve_grpc
from collector.receiver.receiver import Receiver
from collector.server.app import build_app
from collector.server.health import Monitor
from collector.store import Store
from schemas.settings import Settings

ANY_PORT = Address("127.0.0.1", 0)


@pytest.fixture
def listen(tmp_path):
    """Starts both transports in this process, with the given settings and no worker."""
    with ExitStack() as stack:

        def start(**settings):
            store = stack.enter_context(Store(Settings(data=tmp_path / "data", **settings)))
            receiver = Receiver(store)
            url = stack.enter_context(
                serve_http(build_app(store.settings, receiver, Monitor(store, receiver, None)), ANY_PORT)
            )
            limit = store.settings.receiver.max_body_mib << 20
            address = stack.enter_context(serve_grpc(receiver.export, ANY_PORT, limit))
            channel = stack.enter_context(grpc.insecure_channel(str(address), [("grpc.enable_http_proxy", 0)]))
            http = stack.enter_context(httpx.Client(base_url=url, timeout=60, trust_env=False))
            return SimpleNamespace(store=store, http=http, channel=channel, grpc=address, port=http.base_url.port)

        yield start
