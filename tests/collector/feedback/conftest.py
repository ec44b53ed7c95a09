import asyncio

import httpx
import pytest
from starlette.applications import Starlette
from starlette.middleware import Middleware

from collector.receiver.feedback import feedback_routes
from collector.receiver.http import ErrorMiddleware, otlp_routes
from collector.receiver.receiver import Receiver
from schemas.settings.collector import FeedbackSettings


class Client:
    """The collector's routes, without a socket."""

    def __init__(self, routes):
        self.app = Starlette(routes=routes, middleware=[Middleware(ErrorMiddleware)])

    def request(self, method, path, **options):
        async def send():
            async with httpx.AsyncClient(transport=httpx.ASGITransport(self.app), base_url="http://test") as client:
                return await client.request(method, path, **options)

        return asyncio.run(send())

    def post(self, path, **options):
        return self.request("POST", path, **options)


@pytest.fixture
def accepted():
    return []


@pytest.fixture
def client(accepted):
    """Its votes go to `accepted`."""
    return Client(feedback_routes(accepted.extend, FeedbackSettings(max_votes=100_000)))


@pytest.fixture
def collector(store):
    """Its votes and spans go to `store`."""
    receiver = Receiver(store)
    votes = feedback_routes(receiver.accept_feedback, store.settings.feedback)
    return Client([*votes, *otlp_routes(receiver.export, 2**20)])
