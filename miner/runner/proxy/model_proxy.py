"""Stands between an agent and its model, and answers the model's tool calls so that the agent's tools never run."""

import asyncio
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from collector.common.http.body import read_body
from collector.messages.reader import read_messages
from collector.messages.usage import read_usage
from collector.messages.values import first, text
from miner.runner.proxy.endpoints import Endpoints
from miner.runner.proxy.errors import RefusedError, UnreachableError
from miner.runner.proxy.memory import Exchange, Memory, Prompt, Round
from miner.runner.proxy.passing import Passing
from miner.runner.proxy.protocols.base import Answered, Asked, Object, Protocol, Target
from miner.runner.proxy.record import Record
from miner.runner.proxy.routes import protocol_for
from miner.runner.proxy.upstream import MAX_BODY_MIB, Answer, Network, Upstream
from miner.runner.proxy.usage import add_usage
from miner.runner.replay.http import json_response
from miner.runner.replay.recordings import Replay
from schemas.errors import FailmineError, TooLargeError
from schemas.jsontext import Json, dumps, loads
from schemas.trajectory import LlmStep, Step, ToolCall, ToolDefinition, ToolResultStep

MAX_ROUNDS = 250  # replies with tool calls, for one request of the agent

_TOO_LONG = re.compile(rb"context[ _](length|window)|too long|exceeds the maximum", re.IGNORECASE)


@dataclass
class _Work:
    """One of the agent's requests, while it is being answered."""

    exchange: Exchange
    passing: Passing
    body: Object  # what the model is asked next
    is_rewritten: bool
    usage: Json = None


class ModelProxy:
    """One trial's proxy."""

    def __init__(self, replay: Replay, inherited: Mapping[str, str], passed_tools: Sequence[str] = ()) -> None:
        self._replay, self._passed_tools = replay, passed_tools
        self._endpoints, self._network = Endpoints(inherited), Network(inherited)
        self._memory, self._record = Memory(), Record()
        self._unfinished: dict[bytes, _Work] = {}  # so that a client's retry goes on, and repeats no call
        self._faults: dict[bytes, str] = {}  # by request, so that a retry that succeeds clears its fault
        self.requests = 0
        self.error: str | None = None  # the agent's own failure, even if it went on to reply
        self.removed_tools: list[str] = []  # those that the provider would have run

    @property
    def steps(self) -> list[tuple[float, Step]]:
        return self._record.steps

    @property
    def passed(self) -> list[ToolCall]:
        return self._record.passed

    @property
    def input_tokens(self) -> int | None:
        return self._record.total("input_tokens")

    @property
    def output_tokens(self) -> int | None:
        return self._record.total("output_tokens")

    @property
    def model(self) -> str | None:
        """The first that called a tool, which a router or a title writer does not."""
        replies = sorted(self._record.replies, key=lambda step: not step.tool_calls)
        return next((step.model for step in replies if step.model), None)

    @property
    def tools(self) -> list[ToolDefinition] | None:
        return list(self._record.tools.values()) or None

    @property
    def fault(self) -> str | None:
        """What went wrong that was not the agent's doing."""
        return next(iter(self._faults.values()), None)

    def environment(self, base_url: str) -> dict[str, str]:
        """The variables that point every provider's clients at `base_url`."""
        return self._endpoints.environment(base_url)

    async def handle(self, request: Request) -> Response:
        key = b""
        try:
            endpoint, path = self._endpoints.find(request.path_params["path"])
            protocol, target = protocol_for(request.method, path), Target(path, request.url.query)
            sent = await read_body(request, MAX_BODY_MIB << 20)
            key = sha256(path.encode() + sent).digest()
            async with Upstream(self._network, endpoint, request.headers.raw) as upstream:
                if protocol:
                    return await self._intercept(request, upstream, protocol, target, sent, key)
                answer = await upstream.forward(request.method, target, sent)
            # Clients probe for routes that an endpoint may not have.
            self._note(key, answer.trouble(endpoint) if request.method == "POST" and answer.status != 404 else None)
            return _as_it_came(answer)
        except ClientDisconnect:
            return Response(status_code=499)
        except TooLargeError:
            return self._refuse(key, f"the agent's model request is over the limit of {MAX_BODY_MIB} MiB", 413)
        except FailmineError as error:
            return self._refuse(key, str(error), 502 if isinstance(error, UnreachableError) else 400)

    async def _intercept(
        self, request: Request, upstream: Upstream, protocol: Protocol, target: Target, sent: bytes, key: bytes
    ) -> Response:
        if (body := _object(sent)) is None:
            return _error("the body must be one JSON object", 400)
        self.requests += 1
        work = self._unfinished.pop(key, None) or self._start(protocol, body)
        try:
            while len(work.exchange.rounds) < MAX_ROUNDS:
                started = time.monotonic()
                answer = await upstream.ask_model(protocol.whole_target(target), dumps(work.body).encode())
                if await request.is_disconnected():
                    raise ClientDisconnect
                if (reply := self._read(answer, upstream, work, key)) is None:
                    return _as_it_came(answer)
                if final := await self._take(request, work, reply, started):
                    if protocol.is_streamed(body, target):
                        return _with_headers(protocol.stream(final, body, target), answer)
                    return _with_headers(json_response(final), answer)
        finally:
            if not work.exchange.finished:
                self._unfinished[key] = work
        self.error = f"the model was still calling tools after {MAX_ROUNDS} rounds"
        self._record.add(LlmStep(error=self.error))
        return _error(self.error, 400)

    def _start(self, protocol: Protocol, asked: Object) -> _Work:
        body, removed = protocol.prepare(asked)
        self.removed_tools += [name for name in dict.fromkeys(removed) if name not in self.removed_tools]
        tools, choice = protocol.definitions(body), protocol.choice(body)
        if removed and choice.name and all(tool.name != choice.name for tool in tools):
            body = protocol.free_choice(body)
        passing = Passing(self._replay, self._passed_tools, tools, protocol.choice(body))
        prompt = Prompt(protocol, body, passing.working_tools)
        self._record.tools = {name: tool for name, tool in passing.tools.items() if name in prompt.tools} | {
            **self._record.tools
        }
        self._record.add_agent_results(prompt.items)
        items = self._memory.recall(prompt, kept_upstream=protocol.is_kept_upstream(body))
        self._memory.exchanges.append(exchange := Exchange(prompt))
        is_rewritten = items != prompt.items
        return _Work(exchange, passing, protocol.with_items(body, items) if is_rewritten else body, is_rewritten)

    def _read(self, answer: Answer, upstream: Upstream, work: _Work, key: bytes) -> Object | None:
        """The model's reply, or None for an error that goes back to the agent."""
        if answer.status >= 400:
            trouble = answer.trouble(upstream.endpoint)
            if not trouble and work.is_rewritten and not _TOO_LONG.search(answer.body):
                trouble = f"{upstream.endpoint} answered {answer.status} to a request with replayed tool results"
            self._note(key, trouble)
            return None
        reply = _object(answer.body) or {}
        if work.exchange.prompt.protocol.is_reply(reply):
            self._note(key, f"{upstream.endpoint} reported an error. Try later" if reply.get("error") else None)
            return reply
        if reply.get("error") and reply.keys().isdisjoint(("choices", "output", "content", "candidates")):
            self._note(key, f"{upstream.endpoint} reported an error. Try later")
            return None
        raise RefusedError(
            f"{upstream.endpoint} did not answer with a whole reply. Check {upstream.endpoint.variable}, "
            "and that it serves requests that are not streamed"
        )

    async def _take(self, request: Request, work: _Work, reply: Object, started: float) -> Object | None:
        """Answer the reply's calls. Gives what the agent is sent, or None if the model is to be asked again."""
        exchange, passing, protocol = work.exchange, work.passing, work.exchange.prompt.protocol
        candidate = next(iter(protocol.candidates(reply)), None)
        asked, said = (protocol.calls(candidate), protocol.said(candidate)) if candidate else ([], [])
        final = protocol.keep_only(reply, passing.passes)
        words = "".join(each.content or "" for each in read_messages(said) if each.role == "assistant") or None
        model = text(first(reply, ("model", "modelVersion"))) or text(work.body.get("model"))
        about = LlmStep(model=model, duration_ms=(time.monotonic() - started) * 1000)
        usage = reply.get(protocol.usage_key)
        step, calls = self._record.add_reply(words, [each.call for each in asked], passing, read_usage(usage), about)
        work.usage = add_usage(work.usage, usage)
        held = [(each, call) for each, call in zip(asked, calls, strict=True) if not passing.passes(call)]
        served = [self._answer(each, call, passing) for each, call in held]
        answers = [answer for answer, _ in served]
        goes_on = bool(held) and len(held) == len(asked)
        if goes_on:
            exchange.rounds.append(Round(said, answers))
            work.body, work.is_rewritten = protocol.follow_up(work.body, said, protocol.results(answers)), True
            if protocol.choice(work.body).required and not passing.has_way_out:
                work.body = protocol.free_choice(work.body)
        else:
            exchange.passed = [each.call for each in asked if passing.passes(each.call)]
            exchange.mixed = Round(said, answers) if answers else None
            exchange.reply, exchange.finished = step.content, True
        await _wait(request, max((delay for _, delay in served), default=0))
        return None if goes_on else final | ({protocol.usage_key: work.usage} if work.usage else {})

    def _answer(self, asked: Asked, call: ToolCall, passing: Passing) -> tuple[Answered, float]:
        """The result, and how long it takes. A call that a framework would reject is rejected here too."""
        result, delay = ToolResultStep(call_id=call.id, name=call.name), 0.0
        args = {} if call.args is None else call.args
        if call.name not in passing.tools:
            result.error = f"there is no tool named {call.name}"
        elif not isinstance(args, dict) and not asked.takes_text:
            result.error = "the arguments are not a valid JSON object"
        else:
            served = self._replay.call(call.name, args, passing.tools[call.name])
            result.output, result.error, delay = served.output, served.error, served.delay_seconds
            result.duration_ms = delay * 1000 or None
        self._record.add(result)
        return Answered(asked, result), delay

    def _note(self, key: bytes, fault: str | None) -> None:
        if fault:
            self._faults[key] = fault
        else:
            self._faults.pop(key, None)

    def _refuse(self, key: bytes, message: str, status: int) -> Response:
        self._note(key, message)
        return _error(message, status)


async def _wait(request: Request, seconds: float) -> None:
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        if await request.is_disconnected():
            raise ClientDisconnect
        await asyncio.sleep(0.02)


def _object(body: bytes) -> Object | None:
    try:
        return value if isinstance(value := loads(body), dict) else None
    except ValueError:
        return None


def _as_it_came(answer: Answer) -> Response:
    return Response(answer.body, answer.status, answer.headers)


def _with_headers(response: Response, answer: Answer) -> Response:
    response.headers.update({name: value for name, value in answer.headers.items() if name != "content-type"})
    return response


def _error(message: str, status: int) -> Response:
    """In a form that every provider's clients read."""
    error = {"type": "invalid_request_error", "code": status, "message": f"failmine: {message}"}
    return json_response({"type": "error", "error": error}, status)
