"""What the proxy needs to know of a provider's protocol."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from starlette.responses import Response

from collector.messages.blocks import read_call
from collector.messages.definitions import read_definitions
from collector.messages.payloads import request_tools
from collector.messages.values import as_text, mapping, sequence
from miner.runner.proxy.errors import RefusedError
from miner.runner.replay.content import as_shown
from schemas.jsontext import Json, dumps
from schemas.trajectory import ToolCall, ToolDefinition, ToolResultStep

Object: TypeAlias = dict[str, Json]


class Target(NamedTuple):
    """Where a request goes, at its endpoint."""

    path: str
    query: str


class ToolChoice(NamedTuple):
    """Whether the model must call a tool, and which."""

    required: bool = False
    name: str | None = None


class RequestedCall(NamedTuple):
    """A call, and the part of the reply that holds it."""

    call: ToolCall
    part: Object
    takes_text: bool = False


class AnsweredCall(NamedTuple):
    asked: RequestedCall
    result: ToolResultStep

    @property
    def output(self) -> Json:
        return as_shown(self.result.output)

    @property
    def text(self) -> str:
        """What the model is shown."""
        if self.result.error is None:
            return as_text(self.output) or ""
        return self.result.error if self.result.error.startswith("Error") else f"Error: {self.result.error}"


class ModelProtocol(ABC):
    """An item is one entry of a request's history. A candidate is one of a reply's alternatives."""

    history_key = "messages"
    candidates_key: str | None = None  # None where the reply is its own only candidate
    usage_key = "usage"

    def items(self, body: Object) -> list[Json]:
        return sequence(body.get(self.history_key))

    def with_items(self, body: Object, items: list[Json]) -> Object:
        return {**body, self.history_key: items}

    def definitions(self, body: Object) -> list[ToolDefinition]:
        return read_definitions(request_tools(body))

    def is_kept_upstream(self, body: Object) -> bool:
        """Whether the provider holds the history, so that the request has only what is new."""
        return False

    def whole_target(self, target: Target) -> Target:
        """Where to ask for a reply that is not streamed."""
        return target

    def is_streamed(self, body: Object, target: Target) -> bool:
        return bool(body.get("stream"))

    def follow_up(self, body: Object, said: list[Json], results: list[Json]) -> Object:
        """The request that gives the model its calls' results."""
        return self.with_items(body, [*self.items(body), *said, *results])

    def join(self, results: list[Json], later: list[Json]) -> list[Json]:
        """The proxy's results, then items that start with the agent's results for the same reply."""
        return [*results, *later]

    def candidates(self, reply: Object) -> list[Object]:
        return [mapping(each) for each in sequence(reply.get(self.candidates_key))] if self.candidates_key else [reply]

    def keep_only(self, reply: Object, passes: Callable[[ToolCall], bool]) -> Object:
        """The reply without the calls that may not reach the agent, nor any further candidate that has one."""
        if not (candidates := self.candidates(reply)):
            return reply
        held = [asked.part for asked in self.calls(candidates[0]) if not passes(asked.call)]
        kept = [self.without(candidates[0], held) if held else candidates[0]]
        if not self.candidates_key:
            return kept[0]
        kept += [each for each in candidates[1:] if all(passes(asked.call) for asked in self.calls(each))]
        return {**reply, self.candidates_key: [{**each, "index": index} for index, each in enumerate(kept)]}

    @abstractmethod
    def is_reply(self, reply: Object) -> bool:
        """Whether it has the shape in which every call would be found."""

    @abstractmethod
    def prepare(self, body: Object) -> tuple[Object, list[str]]:
        """A request for a whole reply, without the tools that the provider would run, and their names."""

    @abstractmethod
    def choice(self, body: Object) -> ToolChoice: ...

    @abstractmethod
    def free_choice(self, body: Object) -> Object:
        """The request, with the model free to call no tool."""

    @abstractmethod
    def calls(self, candidate: Object) -> list[RequestedCall]: ...

    @abstractmethod
    def without(self, candidate: Object, parts: list[Object]) -> Object: ...

    @abstractmethod
    def said(self, candidate: Object) -> list[Json]:
        """The candidate as items, with all that the provider wants back, such as signed reasoning."""

    @abstractmethod
    def results(self, answers: Sequence[AnsweredCall]) -> list[Json]: ...

    @abstractmethod
    def restate(self, text: str | None, calls: Sequence[ToolCall]) -> Object:
        """A candidate that says this, for what was first said in another form."""

    @abstractmethod
    def stream(self, reply: Object, body: Object, target: Target) -> Response:
        """The reply as the stream that the agent's request asked for."""


def asked_in(part: Json, fields: Object | None = None, *, takes_text: bool = False) -> RequestedCall:
    """`fields` stand in for the part's own."""
    if call := read_call(mapping(part) | (fields or {})):
        return RequestedCall(call, part, takes_text)
    raise RefusedError("the model's reply has a tool call with no name, so it was not passed on")


def split_tools(body: Object, is_safe: Callable[[Object], bool]) -> tuple[Object, list[str]]:
    """The request with only its safe tools, and the names of the others."""
    tools = [mapping(tool) for tool in sequence(body.get("tools"))]
    removed = [str(tool.get("name") or tool.get("type")) for tool in tools if not is_safe(tool)]
    if not removed:
        return body, []
    # These two keys refer to the provider's tool search and its code runner.
    if kept := [omit(tool, "defer_loading", "allowed_callers") for tool in tools if is_safe(tool)]:
        return {**body, "tools": kept}, removed
    return omit(body, "tools", "tool_choice", "parallel_tool_calls"), removed


def omit(source: Object, *keys: str) -> Object:
    return {key: value for key, value in source.items() if key not in keys}


def as_object(args: Json) -> Object:
    """For protocols whose arguments are never text."""
    return args if isinstance(args, dict) else {"input": args}


def named_event(kind: str, fields: Object) -> str:
    return f"event: {kind}\ndata: {dumps({'type': kind, **fields})}"
