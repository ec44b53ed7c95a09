"""Model calls and tool executions. Several instrumentations may each send a span for the same one."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from collector.dialects.base import UNEXPLAINED, Dialect, Kind
from collector.messages.payloads import ToolOutput
from collector.normalize.tree import SpanNode, by_time
from schemas.jsontext import Json
from schemas.trajectory import Message, ToolCall

T = TypeVar("T")

_FINISH_REASONS = {
    **dict.fromkeys(("tool_call", "tool-calls", "tool_use", "function_call", "function_calls"), "tool_calls"),
    **dict.fromkeys(("end_turn", "stop_sequence", "completed"), "stop"),
    **dict.fromkeys(("max_tokens", "max_output_tokens"), "length"),
    **dict.fromkeys(("content-filter", "content_filtered", "safety", "blocked"), "content_filter"),
}


class SpanGroup:
    """The spans of one piece of work, outermost first. Each fact comes from the first of them that has it."""

    def __init__(self, node: SpanNode) -> None:
        self.node, self.nodes, self.sources = node, [node], [node.facts]
        self.order = node.order
        self.error = node.facts.error()

    def absorb(self, other: SpanGroup) -> None:
        self.nodes += other.nodes
        self.sources = sorted([node.facts for node in self.nodes], key=lambda facts: facts.is_lossy)
        if other.error and self.error in (None, UNEXPLAINED):
            self.error = other.error

    def fact(self, read: Callable[[Dialect], T | None]) -> T | None:
        for facts in self.sources:
            if found := read(facts):
                return found
        return None


class ModelCall(SpanGroup):
    content: str | None = None
    wrapper: SpanNode | None = None  # a model span that stands for several calls, this among them
    _prompt: list[Message] | None = None

    def read(self) -> None:
        """Take in the reply, once all the call's spans are known."""
        self.requests: list[ToolCall] = []
        self.results: list[Message] = []  # of tools that the provider ran itself
        facts = self.node.facts if len(self.nodes) == 1 else None
        reply = facts.reply() if facts else self.fact(lambda facts: facts.reply())
        self.replied = reply is not None
        answered = True
        for message in reply or ():
            if message.role == "tool":
                self.results.append(message)
                answered = True
                continue
            self.requests += message.tool_calls
            if message.content and answered:  # further texts with no tool between are other candidates
                self.content, answered = message.content, False
        reason = facts.finish_reason() if facts else self.fact(lambda facts: facts.finish_reason())
        self.finish_reason = reason and _FINISH_REASONS.get(reason.lower(), reason.lower())
        if len(self.requests) > len(self.results) and self.finish_reason == "stop":
            self.finish_reason = "tool_calls"

    @property
    def wants_tools(self) -> bool:
        return len(self.requests) > len(self.results) if self.replied else self.finish_reason == "tool_calls"

    @property
    def prompt(self) -> list[Message]:
        """Empty if unknown. It repeats the whole history, so it is read only where it is needed."""
        if self._prompt is None:
            self._prompt = self.fact(lambda facts: facts.prompt()) or []
        return self._prompt

    @property
    def instructions(self) -> str | None:
        stated = self.fact(lambda facts: facts.instructions())
        return stated or "\n".join([m.content for m in self.prompt if m.role == "system" and m.content]) or None


class Execution(SpanGroup):
    def __init__(self, node: SpanNode) -> None:
        super().__init__(node)
        self.name = node.facts.tool() or "unknown"
        self.call_id = node.facts.call_id()

    def absorb(self, other: SpanGroup) -> None:
        super().absorb(other)
        self.call_id = self.fact(lambda facts: facts.call_id())

    def arguments(self) -> Json:
        return next((found for node in self.nodes if (found := node.facts.arguments()) is not None), None)

    def result(self) -> ToolOutput | None:
        return self.node.facts.result() if len(self.nodes) == 1 else self.fact(lambda facts: facts.result())


def model_calls(nodes: list[SpanNode]) -> list[ModelCall]:
    """In order of time."""
    calls: list[ModelCall] = []
    inside: dict[SpanNode, list[ModelCall]] = {}
    for node in reversed(nodes):
        if node.kind is Kind.MODEL:
            call = ModelCall(node)
            found = _unwrap(call, inside.pop(node)) if node in inside else [call]
            if node.twin and node.twin.kind is Kind.MODEL:
                _extend(inside, node.twin, found)
            else:
                calls += found
    calls.sort(key=by_time)
    distinct: list[ModelCall] = []
    for call in calls:
        if distinct and call.node.start < distinct[-1].node.end and _same_call(distinct[-1], call):
            distinct[-1].absorb(call)
        else:
            distinct.append(call)
    for call in distinct:
        call.read()
    return distinct


def _extend(inside: dict[SpanNode, list[ModelCall]], node: SpanNode, found: list[ModelCall]) -> None:
    """Move the shorter list into the longer, so that deep nesting stays cheap."""
    held = inside.get(node, [])
    longer, shorter = (held, found) if len(held) > len(found) else (found, held)
    longer += shorter
    inside[node] = longer


def _unwrap(outer: ModelCall, inner: list[ModelCall]) -> list[ModelCall]:
    """A model span around others is the same call again, or its retries, or else a summary of several calls."""
    if inner[0].wrapper is None:
        inner.sort(key=by_time)
        if outer.node.facts.is_lossy and outer.node.facts.flags_error() and not inner[-1].error:
            # It sums up its last call, and a call that fails has no span of its own.
            outer.order = (outer.node.end, outer.node.end, outer.node.id)
            return [*inner, outer]
        if all(call.error for call in inner[:-1]):
            del inner[-1].nodes[_MAX_SPANS_OF_A_CALL:]
            outer.absorb(inner[-1])
            return [outer]
        for call in inner:
            call.wrapper = call.wrapper or outer.node
    return inner


_MAX_SPANS_OF_A_CALL = 8


def _same_call(earlier: ModelCall, later: ModelCall) -> bool:
    """Whether two instrumentations, side by side, saw the same call."""
    one, other = earlier.node.facts, later.node.facts
    if any(node.facts.span.emitter.scope == other.span.emitter.scope for node in earlier.nodes):
        return False
    if earlier.error or later.error:
        return bool(earlier.error and later.error)
    if (response := one.response_id()) and response == other.response_id():
        return True
    usage, other_usage = one.usage(), other.usage()
    return bool(usage and other_usage and usage[:2] == other_usage[:2])


def executions(nodes: list[SpanNode]) -> list[Execution]:
    """In order of time. A framework's span for a call and those of an MCP client and server are one execution."""
    found: dict[SpanNode, Execution] = {}
    outermost = []
    for node in nodes:
        if node.kind is Kind.TOOL:
            execution = found[node] = Execution(node)
            outer = found.get(node.twin) if node.twin else None
            if outer and len(outer.nodes) < _MAX_SPANS_OF_A_CALL and _same_tool(outer, execution):
                outer.absorb(execution)
                found[node] = outer
            else:
                outermost.append(execution)
    outermost.sort(key=by_time)
    return _without_echoes(outermost) if len(outermost) > 1 else outermost


def _same_tool(outer: Execution, inner: Execution) -> bool:
    if outer.call_id and inner.call_id and not inner.node.facts.is_transport:
        return outer.call_id == inner.call_id
    # A framework may put the server's name before the tool's.
    return outer.name == inner.name or (inner.node.facts.is_transport and outer.name.endswith(inner.name))


def _without_echoes(ordered: list[Execution]) -> list[Execution]:
    """Fold in a second span for a running call that another emitter sent, and that was not put under the first."""
    distinct = []
    running: dict[str, list[Execution]] = {}
    for execution in ordered:
        rivals = running.setdefault(execution.name, [])
        if same := next((rival for rival in rivals[-32:] if _is_echo(rival, execution)), None):
            same.absorb(execution)
        else:
            rivals.append(execution)
            distinct.append(execution)
    return distinct


def _is_echo(first: Execution, second: Execution) -> bool:
    if second.node.start >= first.node.end or (first.call_id and second.call_id and first.call_id != second.call_id):
        return False
    return all(_source(node) != _source(second.node) for node in first.nodes)


def _source(node: SpanNode) -> tuple[str, str, int]:
    span = node.facts.span
    return span.emitter.service, span.emitter.scope, span.proto.kind
