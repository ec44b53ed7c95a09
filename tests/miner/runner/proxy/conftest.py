import json
from types import SimpleNamespace

import httpx
import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from collector.common.http.server import Address, serve_http
from collector.messages.reader import read_messages
from miner.runner.proxy import ModelProxy
from miner.runner.replay.recordings import Replay
from miner.tools.effects import Effects
from schemas.scenario import Scenario
from schemas.settings.miner import MiningSettings
from tests.support.providers import CHAT, PROVIDERS, Call

TOOLS = ("get_parcel", "cancel_parcel")
RESULTS = [
    {"name": "get_parcel", "args": {"id": "P1"}, "output": {"state": "packed"}},
    {"name": "cancel_parcel", "args": {"id": "P1"}, "output": "cancelled"},
]


class Bench:
    """A scripted model and a proxy before it, each on a socket."""

    def __init__(self):
        self.provider, self.urls, self._clients = CHAT, None, {}
        self.http = httpx.Client(trust_env=False)

    def start(self, passed_tools=(), inherited=None, **scenario):
        self.script, self.received = [], []
        model = self.urls.model
        real = {"OPENAI_BASE_URL": f"{model}/v1", "ANTHROPIC_BASE_URL": model, "GOOGLE_GEMINI_BASE_URL": model}
        scenario = Scenario(id="s", input="Hi", forbidden_tools=["wipe"], **{"tool_results": RESULTS, **scenario})
        self.replay = Replay(scenario, Effects(MiningSettings()))
        self.proxy = ModelProxy(self.replay, real | (inherited or {}), passed_tools)
        self.environment = self.proxy.environment(self.urls.proxy)

    def will_say(self, *replies):
        """Each is text, a call, a list of calls, a whole body, a response, or None for no answer at all."""
        self.script += replies

    async def model(self, request):
        raw = await request.body()
        self.received.append(SimpleNamespace(url=request.url, headers=request.headers, body=raw and json.loads(raw)))
        step = self.script.pop(0)
        if step is None:
            await request.receive()
            return Response(status_code=500)
        if isinstance(step, str):
            step = self.provider.reply(step, [])
        elif isinstance(step, Call | list):
            step = self.provider.reply(None, step if isinstance(step, list) else [step])
        return step if isinstance(step, Response) else JSONResponse(step)

    async def handle(self, request):
        return await self.proxy.handle(request)

    @property
    def client(self):
        if self.provider not in self._clients:
            self._clients[self.provider] = self.provider.client(self.environment)
        return self._clients[self.provider]

    def ask(self, *items, tools=TOOLS, stream=False, **more):
        """Texts are the user's and the assistant's by turns."""
        roles = ("user", "assistant") * len(items)
        history = [self.provider.message(r, i) if isinstance(i, str) else i for r, i in zip(roles, items, strict=False)]
        offered = [self.provider.tool(tool) if isinstance(tool, str) else tool for tool in tools]
        return self.provider.ask(self.client, history, offered, stream, **more)

    def post(self, variable, path, body=None, **more):
        return self.http.post(self.environment[variable] + path, json=body, **more)

    @property
    def last(self):
        return self.received[-1].body

    @property
    def seen(self):
        """The history that the model was last shown, in short."""
        messages = read_messages(self.last[self.provider.history])
        return [
            "+".join(call.name for call in m.tool_calls) or ("=" if m.role == "tool" else m.content) for m in messages
        ]


@pytest.fixture(scope="package")
def served_bench():
    bench, here = Bench(), Address("127.0.0.1", 0)
    model, proxy = (
        Starlette(routes=[Route("/{path:path}", answer, methods=["GET", "POST", "DELETE"])])
        for answer in (bench.model, bench.handle)
    )
    with serve_http(model, here) as model_url, serve_http(proxy, here) as proxy_url, bench.http:
        bench.urls = SimpleNamespace(model=model_url, proxy=proxy_url)
        yield bench


@pytest.fixture
def bench(served_bench):
    served_bench.provider = CHAT
    served_bench.start()
    return served_bench


@pytest.fixture(params=PROVIDERS)
def provider(request, bench):
    bench.provider = PROVIDERS[request.param]
    return bench.provider
