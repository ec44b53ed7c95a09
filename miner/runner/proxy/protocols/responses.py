"""OpenAI's Responses."""

from collections.abc import Iterator, Sequence

from starlette.responses import Response

from collector.messages.definitions import read_definitions
from collector.messages.openai_chat import chat_call
from collector.messages.values import mapping, sequence
from miner.runner.proxy.errors import RefusedError
from miner.runner.proxy.protocols.base import (
    AnsweredCall,
    ModelProtocol,
    Object,
    RequestedCall,
    Target,
    ToolChoice,
    asked_in,
    named_event,
    omit,
    split_tools,
)
from miner.runner.replay.http import event_stream
from schemas.jsontext import Json
from schemas.trajectory import ToolCall, ToolDefinition

_BUILT_IN = ("local_shell", "shell", "apply_patch")  # the provider defines them, and the agent runs them
_CALLS = ("function_call", "custom_tool_call", *(f"{name}_call" for name in _BUILT_IN))
_INERT = ("message", "reasoning", "compaction", "reasoning_deadline", "current_time_reminder", "configuration_update")
_ENCRYPTED = "reasoning.encrypted_content"


class Responses(ModelProtocol):
    history_key = "input"

    def items(self, body: Object) -> list[Json]:
        given = body.get("input")
        return [{"role": "user", "content": given}] if isinstance(given, str) else sequence(given)

    def definitions(self, body: Object) -> list[ToolDefinition]:
        listed = [*sequence(body.get("tools")), *self._added_tools(body)]
        tools = [mapping(member) for tool in listed for member in sequence(mapping(tool).get("tools")) or [tool]]
        return read_definitions([{"name": tool["type"]} if tool.get("type") in _BUILT_IN else tool for tool in tools])

    def _added_tools(self, body: Object) -> Iterator[Json]:
        """Items of the input can offer tools too."""
        for item in map(mapping, self.items(body)):
            if item.get("type") in ("additional_tools", "tool_search_output"):
                yield from sequence(item.get("tools"))
            elif item.get("type") == "configuration_update":
                yield from (
                    tool for key in ("add", "replace") for tool in sequence(mapping(item.get("tools")).get(key))
                )

    def is_kept_upstream(self, body: Object) -> bool:
        return bool(body.get("previous_response_id") or body.get("conversation"))

    def is_reply(self, reply: Object) -> bool:
        return isinstance(reply.get("output"), list) and reply.get("status") not in ("queued", "in_progress")

    def prepare(self, body: Object) -> tuple[Object, list[str]]:
        safe, removed = split_tools(body, _is_safe)
        if body.get("prompt") and not safe.get("tools"):
            raise RefusedError(
                "the agent uses a stored prompt, which may have tools that the provider runs itself. "
                "List its tools in the request, or use --own-tools"
            )
        approves = any(mapping(item).get("type") == "mcp_approval_response" for item in self.items(body))
        if approves or not all(map(_is_safe, self._added_tools(body))):
            raise RefusedError("the request's input would have the provider run a tool. Use --own-tools")
        return omit(safe, "stream", "stream_options", "background", "background_options"), removed

    def choice(self, body: Object) -> ToolChoice:
        stated = body.get("tool_choice")
        if not isinstance(stated, dict):
            return ToolChoice(stated == "required")
        if stated.get("type") == "allowed_tools":
            return ToolChoice(stated.get("mode") == "required")
        return ToolChoice(True, stated.get("name") or stated.get("type"))

    def free_choice(self, body: Object) -> Object:
        if (stated := mapping(body.get("tool_choice"))).get("type") == "allowed_tools":
            return {**body, "tool_choice": {**stated, "mode": "auto"}}
        return omit(body, "tool_choice")

    def calls(self, candidate: Object) -> list[RequestedCall]:
        calls = []
        for item in map(mapping, candidate["output"]):
            kind = str(item.get("type"))
            if (name := kind.removesuffix("_call")) in _BUILT_IN:
                calls.append(asked_in(item, {"name": name, "arguments": item.get("action") or item.get("operation")}))
            elif kind in _CALLS:
                calls.append(asked_in(item, takes_text=kind == "custom_tool_call"))
            elif kind not in _INERT:
                raise RefusedError(f"the model's reply has a {kind[:60]}, which cannot be replayed. Use --own-tools")
        return calls

    def without(self, candidate: Object, parts: list[Object]) -> Object:
        return {**candidate, "output": [item for item in candidate["output"] if item not in parts]}

    def said(self, candidate: Object) -> list[Json]:
        return list(candidate["output"])

    def follow_up(self, body: Object, said: list[Json], results: list[Json]) -> Object:
        if body.get("conversation"):  # the provider has added the rest to it
            return {**body, "input": results}
        return super().follow_up(body, said, results)

    def with_items(self, body: Object, items: list[Json]) -> Object:
        """Reasoning that was neither stored nor encrypted cannot be sent back, nor the ids that lead to it."""
        if body.get("store") is not False or not any(map(_is_lost, items)):
            return {**body, "input": items}
        kept = [item for item in items if not _is_lost(item)]
        kept = [omit(item, "id") if mapping(item).get("type") in ("message", *_CALLS) else item for item in kept]
        included = sequence(body.get("include"))
        return {**body, "input": kept, "include": included if _ENCRYPTED in included else [*included, _ENCRYPTED]}

    def results(self, answers: Sequence[AnsweredCall]) -> list[Json]:
        return [_result(answer) for answer in answers]

    def restate(self, text: str | None, calls: Sequence[ToolCall]) -> Object:
        words = [{"type": "message", "role": "assistant", "content": text}] if text else []
        asks = [{"type": "function_call", "call_id": call.id, **chat_call(call)["function"]} for call in calls]
        return {"output": [*words, *asks]}

    def stream(self, reply: Object, body: Object, target: Target) -> Response:
        started: Object = {"response": {**reply, "status": "in_progress", "output": [], "usage": None}}
        events = [("created", started), ("in_progress", started)]
        for index, item in enumerate(reply["output"]):
            events += [(kind, {**fields, "output_index": index}) for kind, fields in _item_events(item)]
        ending = reply["status"] if reply.get("status") in ("incomplete", "failed") else "completed"
        events.append((ending, {"response": reply}))
        return event_stream(
            named_event(f"response.{kind}", {"sequence_number": number, **fields})
            for number, (kind, fields) in enumerate(events)
        )


def _is_safe(tool: Json) -> bool:
    kind = mapping(tool).get("type")
    if kind == "namespace":
        return all(map(_is_safe, sequence(tool.get("tools"))))
    if kind == "shell":  # it may also run in the provider's container
        return mapping(tool.get("environment")).get("type") in (None, "local")
    return kind in ("function", "custom", *_BUILT_IN)


def _is_lost(item: Json) -> bool:
    return mapping(item).get("type") == "reasoning" and not item.get("encrypted_content")


def _result(answer: AnsweredCall) -> Object:
    kind, failed = answer.asked.part["type"], answer.result.error is not None
    result: Object = {"type": f"{kind}_output", "call_id": answer.asked.call.id, "output": answer.text}
    if kind == "apply_patch_call":
        result["status"] = "failed" if failed else "completed"
    elif kind == "shell_call":
        printed = {"stdout": "", "stderr": "", "stderr" if failed else "stdout": answer.text}
        result["output"] = [{**printed, "outcome": {"type": "exit", "exit_code": int(failed)}}]
    return result


def _item_events(item: Object) -> Iterator[tuple[str, Object]]:
    at: Object = {"item_id": item.get("id")}
    if item["type"] == "message":
        yield "output_item.added", {"item": {**item, "status": "in_progress", "content": []}}
        for index, part in enumerate(sequence(item.get("content"))):
            yield from _part_events(mapping(part), {**at, "content_index": index})
    elif item["type"] == "reasoning":
        yield "output_item.added", {"item": {**item, "summary": []}}
        for index, part in enumerate(map(mapping, sequence(item.get("summary")))):
            within = {**at, "summary_index": index}
            yield "reasoning_summary_part.added", {**within, "part": {**part, "text": ""}}
            yield "reasoning_summary_text.delta", {**within, "delta": part.get("text")}
            yield "reasoning_summary_text.done", {**within, "text": part.get("text")}
            yield "reasoning_summary_part.done", {**within, "part": part}
    elif item["type"] in ("function_call", "custom_tool_call"):
        key = "arguments" if item["type"] == "function_call" else "input"
        yield "output_item.added", {"item": {**item, "status": "in_progress", key: ""}}
        yield f"{item['type']}_{key}.delta", {**at, "delta": item.get(key)}
        yield f"{item['type']}_{key}.done", {**at, "name": item.get("name"), key: item.get(key)}
    else:
        yield "output_item.added", {"item": item}
    yield "output_item.done", {"item": item}


def _part_events(part: Object, at: Object) -> Iterator[tuple[str, Object]]:
    kind, key = ("refusal", "refusal") if part.get("type") == "refusal" else ("output_text", "text")
    yield "content_part.added", {**at, "part": {**part, key: ""}}
    yield f"{kind}.delta", {**at, "delta": part.get(key), "logprobs": part.get("logprobs") or []}
    yield f"{kind}.done", {**at, key: part.get(key), "logprobs": part.get("logprobs") or []}
    yield "content_part.done", {**at, "part": part}
