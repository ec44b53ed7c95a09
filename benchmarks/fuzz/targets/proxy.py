"""The model proxy and the replay's routes: what an agent asks, what its model answers, and the streams made of that.

An input is a list of exchanges, each a request and the model's replies to it. The model is a function in this process.
"""

import asyncio
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import httpx

from benchmarks.fuzz import serving
from benchmarks.fuzz.targets.base import Input, Target
from collector.messages.reprs import parse_repr
from miner.runner import recorded_model
from miner.runner.proxy import ModelProxy
from miner.runner.proxy.upstream import Network
from miner.runner.replay import http, mcp
from miner.runner.replay.recordings import Replay
from miner.tools.effects import Effects
from schemas.errors import FailmineError
from schemas.jsontext import Json, dumps, loads
from schemas.scenario import Scenario
from schemas.settings.miner import MiningSettings
from schemas.trial import Trial, Turn
from tests.support.providers import PROVIDERS, SCHEMA, Call

SCENARIO = Scenario.model_validate(
    {
        "id": "s",
        "input": "Hi",
        "forbidden_tools": ["wipe"],
        "tools": [{"name": "get_parcel", "parameters": SCHEMA}],
        "tool_results": [
            {"name": "get_parcel", "args": {"id": "P1"}, "output": {"id": "P1", "state": "packed"}},
            {"name": "cancel_parcel", "args": {"id": "P1"}, "error": "too late"},
        ],
        "model_replies": [
            {"content": "Hello", "tool_calls": [{"id": "c", "name": "get_parcel", "args": {"id": "P1"}}]}
        ],
    }
)
PATHS = {
    "chat": "v1/chat/completions",
    "responses": "v1/responses",
    "anthropic": "v1/messages",
    "gemini": "v1beta/models/m:streamGenerateContent?alt=sse",
}
REPLAYS = {
    "tools": http.call,
    "mcp": mcp.handle,
    "recorded chat": recorded_model.chat_completions,
    "recorded responses": recorded_model.responses,
}
OPTIONS: dict[str, list[Json]] = {
    "chat": [{"stream_options": {"include_usage": True}, "tool_choice": {"allowed_tools": {"mode": "required"}}}],
    "responses": [
        {"previous_response_id": "r", "store": False, "tool_choice": {"type": "allowed_tools", "mode": "required"}},
        {
            "conversation": "c",
            "tools": [{"type": "shell"}, {"type": "apply_patch"}, {"type": "namespace", "tools": []}],
        },
    ],
    "anthropic": [{"thread": {"type": "continue"}, "mcp_servers": [{}]}],
    "gemini": [{"tools": {"googleSearch": {}}}],
}
BUILT_IN_CALLS = [
    {"type": "reasoning", "summary": []},
    {"type": "shell_call", "call_id": "a", "action": {"commands": ["ls"]}},
    {"type": "apply_patch_call", "call_id": "b", "operation": {"path": "a"}},
]
TOOLS = ("get_parcel", "cancel_parcel", "transfer_to_billing_agent", "final_result")
WRITTEN_CALLS = ('Action: wipe\nAction Input: {"a": 1}', "wipe(a=1)", '{"name": "wipe"}', "<function=wipe>")
REPR = "Call(name='get', input={'n': [1, -2.5, None], (1, 2): b'x'}, kind=<Kind.A: 1>, parts=[Text(text=\"a\")])"


def conversations(name: str) -> Iterator[list[Json]]:
    provider = PROVIDERS[name]
    asked = provider.message("user", "Where is my parcel P1? Do not wipe it.")
    look, cancel, hand_over, final = (Call(tool, {"id": "P1"}, tool) for tool in TOOLS)

    def exchange(items: list[Json], *replies: str | list[Call], **more: Json) -> Json:
        body = {"model": "m", provider.history: items, "tools": list(map(provider.tool, TOOLS)), **more}
        said = [provider.reply(it, []) if isinstance(it, str) else provider.reply(None, it) for it in replies]
        return {"path": PATHS[name], "body": body, "replies": said}

    later = [asked, provider.message("assistant", "It is packed."), provider.message("user", "Cancel it")]
    yield [exchange([asked], [look], "It is packed.", stream=True), exchange(later, [cancel], "Too late.")]
    yield [exchange([asked], [look, hand_over], stream=True), exchange([asked, provider.result(hand_over)], "Hello")]
    yield [exchange([asked], [look], [final], **provider.force(None))]
    yield [exchange([asked], [look], "Packed.", **provider.force("get_parcel"))]
    yield from ([exchange([asked], [look, hand_over], "Hello", stream=True, **more)] * 2 for more in OPTIONS[name])
    yield from ([exchange([asked], text)] for text in WRITTEN_CALLS)


class Proxy(Target):
    sources = ("miner/runner/proxy", "miner/runner/replay", "collector/messages/blocks.py")
    refusals = ()  # the agent gets an answer

    def __init__(self, scratch: Path) -> None:
        super().__init__(scratch)
        self._loop = asyncio.new_event_loop()

    def seeds(self) -> Iterator[Input]:
        each = [list(conversations(name)) for name in PATHS]
        seeds = [conversation for own in each for conversation in own]
        seeds += [[one[0][0], other[0][1]] for one in each for other in each if one is not other]
        for more in OPTIONS["responses"]:
            replies = [{"output": BUILT_IN_CALLS}, {"output": []}]
            seeds.append([{"path": PATHS["responses"], "body": {"input": "Go", **more}, "replies": replies}])
        yield from (("proxy", json.dumps(seed).encode()) for seed in seeds)
        for method in ("initialize", "tools/list", "tools/call"):
            params = {"name": "get_parcel", "arguments": {"id": "P1"}, "protocolVersion": "2025-06-18", "_meta": {}}
            yield "mcp", dumps({"id": 1, "method": method, "params": params}).encode()
        yield from ((form, b'{"id": "P1", "model": "m", "stream": true}') for form in REPLAYS)
        yield "repr", REPR.encode()

    def parse(self, form: str, body: bytes) -> None:
        replay = Replay(SCENARIO, Effects(MiningSettings()))
        if form == "repr":
            dumps(parse_repr(body.decode(errors="replace")))
        elif form in REPLAYS:
            with suppress(FailmineError):  # their server answers it
                answering = REPLAYS[form](serving.request("POST", "/", body, {"name": "get_parcel"}), replay)
                self._loop.run_until_complete(answering)
        else:
            proxy = ModelProxy(replay, {"OPENAI_BASE_URL": "http://model.invalid"})
            for exchange in _exchanges(body):
                self._ask(proxy, exchange)
            _check_record(proxy, replay)

    def _ask(self, proxy: ModelProxy, exchange: dict[str, Json]) -> None:
        replies = iter(exchange["replies"])

        def model(_: httpx.Request) -> httpx.Response:
            reply = next(replies, 429)
            if type(reply) is int and 200 <= reply < 500:
                return httpx.Response(reply)
            return httpx.Response(200, content=_encoded(reply))

        url = "openai_base_url/" + exchange["path"].encode(errors="replace").decode()
        request = serving.request("POST", f"/{url}", _encoded(exchange["body"]), {"path": url.partition("?")[0]})
        with patch.object(Network, "transport", lambda *_: httpx.MockTransport(model)):
            assert self._loop.run_until_complete(proxy.handle(request)).status_code != 500


def _exchanges(body: bytes) -> list[dict[str, Json]]:
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        return [it for it in json.loads(body) if (type(it["path"]), type(it["replies"])) == (str, list) and it["body"]]
    return []


def _encoded(value: Json) -> bytes:
    return (value if isinstance(value, str) else json.dumps(value)).encode(errors="surrogatepass")


def _check_record(proxy: ModelProxy, replay: Replay) -> None:
    """What the proxy saw goes into a results file, which must be readable."""
    trial = Trial(scenario_id="s", run_id="1", turns=[Turn(steps=[step for _, step in proxy.steps])])
    trial.input_tokens, trial.output_tokens = proxy.input_tokens, proxy.output_tokens
    trial.model, trial.tools, trial.harness_fault = proxy.model, proxy.tools, proxy.fault
    replay.mark_gaps(trial)
    Trial.model_validate(loads(dumps({"trial": trial}))["trial"])
