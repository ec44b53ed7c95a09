"""Anthropic's Messages, also as Vertex AI serves it."""

from collections.abc import Iterator, Sequence

from starlette.responses import Response

from collector.messages.definitions import read_definitions
from collector.messages.values import mapping, sequence
from miner.runner.proxy.errors import RefusedError
from miner.runner.proxy.protocols.base import (
    AnsweredCall,
    ModelProtocol,
    Object,
    RequestedCall,
    Target,
    ToolChoice,
    as_object,
    asked_in,
    named_event,
    omit,
    split_tools,
)
from miner.runner.replay.http import event_stream
from schemas.jsontext import Json, dumps
from schemas.trajectory import ToolCall, ToolDefinition

_RUN_BY_THE_AGENT = ("custom", "bash_", "text_editor_", "memory_")  # how their types start
_ENDING = ("stop_reason", "stop_sequence", "stop_details")


class AnthropicMessages(ModelProtocol):
    def whole_target(self, target: Target) -> Target:
        return target._replace(path=target.path.replace(":streamRawPredict", ":rawPredict"))

    def definitions(self, body: Object) -> list[ToolDefinition]:
        return read_definitions([*sequence(body.get("tools")), *self._added_tools(body)])

    def _added_tools(self, body: Object) -> list[Object]:
        """Blocks of the history can offer tools too."""
        blocks = [mapping(block) for item in self.items(body) for block in sequence(mapping(item).get("content"))]
        added = [mapping(block.get("tool")) for block in blocks if block.get("type") == "tool_addition"]
        return [mapping(tool["definition"]) for tool in added if "definition" in tool]

    def is_kept_upstream(self, body: Object) -> bool:
        return mapping(body.get("thread")).get("type") == "continue"

    def is_reply(self, reply: Object) -> bool:
        return isinstance(blocks := reply.get("content"), list) and all(isinstance(each, dict) for each in blocks)

    def prepare(self, body: Object) -> tuple[Object, list[str]]:
        if not all(map(_is_safe, self._added_tools(body))):
            raise RefusedError("the request's messages would have the provider run a tool. Use --own-tools")
        safe, removed = split_tools(body, _is_safe)
        removed += [key for key in ("mcp_servers", "container") if body.get(key)]
        return omit(safe, "stream", "mcp_servers", "container"), removed

    def choice(self, body: Object) -> ToolChoice:
        stated = mapping(body.get("tool_choice"))
        return ToolChoice(stated.get("type") in ("any", "tool"), stated.get("name"))

    def free_choice(self, body: Object) -> Object:
        return {**body, "tool_choice": {**omit(body["tool_choice"], "name"), "type": "auto"}}

    def calls(self, candidate: Object) -> list[RequestedCall]:
        return [asked_in(block) for block in candidate["content"] if block.get("type") == "tool_use"]

    def without(self, candidate: Object, parts: list[Object]) -> Object:
        return {**candidate, "content": [block for block in candidate["content"] if block not in parts]}

    def said(self, candidate: Object) -> list[Json]:
        # A reply may have an empty text block, and a request may not.
        blocks = [each for each in candidate["content"] if each.get("type") != "text" or str(each.get("text")).strip()]
        return [{"role": "assistant", "content": blocks}]

    def results(self, answers: Sequence[AnsweredCall]) -> list[Json]:
        blocks = [
            {"type": "tool_result", "tool_use_id": answer.asked.call.id, "content": answer.text}
            | ({} if answer.result.error is None else {"is_error": True})
            for answer in answers
        ]
        return [{"role": "user", "content": blocks}]

    def join(self, results: list[Json], later: list[Json]) -> list[Json]:
        if not later or not isinstance(mapping(later[0]).get("content"), list):
            return [*results, *later]
        return [{**later[0], "content": [*results[0]["content"], *later[0]["content"]]}, *later[1:]]

    def restate(self, text: str | None, calls: Sequence[ToolCall]) -> Object:
        uses = [{"type": "tool_use", "id": call.id, "name": call.name, "input": as_object(call.args)} for call in calls]
        return {"content": [{"type": "text", "text": text or ""}, *uses]}

    def stream(self, reply: Object, body: Object, target: Target) -> Response:
        usage = mapping(reply.get("usage"))
        start = {**reply, **dict.fromkeys(_ENDING), "content": [], "usage": {**usage, "output_tokens": 0}}
        events = [named_event("message_start", {"message": start})]
        for index, block in enumerate(reply["content"]):
            events += [named_event(f"content_block_{kind}", {"index": index, **rest}) for kind, rest in _events(block)]
        ending = {"delta": {key: reply.get(key) for key in _ENDING}, "usage": {"output_tokens": 0, **usage}}
        return event_stream([*events, named_event("message_delta", ending), named_event("message_stop", {})])


def _is_safe(tool: Object) -> bool:
    return str(tool.get("type") or "custom").startswith(_RUN_BY_THE_AGENT)


def _events(block: Object) -> Iterator[tuple[str, Object]]:
    start, deltas = block, []
    if block.get("type") == "text":
        start = {"type": "text", "text": ""}
        deltas = [{"type": "citations_delta", "citation": citation} for citation in sequence(block.get("citations"))]
        deltas.append({"type": "text_delta", "text": block.get("text")})
    elif block.get("type") == "thinking":
        start = {**block, "thinking": "", "signature": ""}
        deltas = [{"type": f"{key}_delta", key: block.get(key) or ""} for key in ("thinking", "signature")]
    elif block.get("type") == "tool_use":
        start = {**block, "input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": dumps(block.get("input") or {})}]
    yield "start", {"content_block": start}
    yield from (("delta", {"delta": delta}) for delta in deltas)
    yield "stop", {}
