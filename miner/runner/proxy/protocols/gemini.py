"""Gemini's generateContent and streamGenerateContent. A request may spell its keys in camel or snake case."""

from collections.abc import Sequence

from starlette.responses import Response

from collector.messages.values import first, mapping, sequence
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
    omit,
)
from miner.runner.replay.http import event_stream, json_response
from schemas.jsontext import Json, dumps
from schemas.trajectory import ToolCall

_DECLARATIONS = ("functionDeclarations", "function_declarations")
_TOOL_CONFIG = ("toolConfig", "tool_config")
_CALLING = ("functionCallingConfig", "function_calling_config")
_CALL = ("functionCall", "function_call")
_UNSIGNED = "skip_thought_signature_validator"  # what Gemini takes for a call that another model made


class Gemini(ModelProtocol):
    history_key = "contents"
    candidates_key = "candidates"
    usage_key = "usageMetadata"

    def items(self, body: Object) -> list[Json]:
        return _listed(body.get("contents"))

    def whole_target(self, target: Target) -> Target:
        query = "&".join(pair for pair in target.query.split("&") if pair != "alt=sse")
        return Target(target.path.replace(":streamGenerateContent", ":generateContent"), query)

    def is_streamed(self, body: Object, target: Target) -> bool:
        return target.path.endswith(":streamGenerateContent")

    def is_reply(self, reply: Object) -> bool:
        return not reply.keys().isdisjoint(("candidates", "promptFeedback", "usageMetadata"))

    def prepare(self, body: Object) -> tuple[Object, list[str]]:
        if first(body, ("cachedContent", "cached_content")):
            raise RefusedError(
                "the agent uses cached content, which may have tools that the provider runs itself. "
                "Turn its context cache off for the test, or use --own-tools"
            )
        tools = [mapping(tool) for tool in _listed(body.get("tools"))]
        removed = [key for tool in tools for key, value in omit(tool, *_DECLARATIONS).items() if value is not None]
        if kept := [{_DECLARATIONS[0]: _listed(found)} for tool in tools if (found := first(tool, _DECLARATIONS))]:
            return {**body, "tools": kept}, removed
        return omit(body, "tools", *_TOOL_CONFIG), removed

    def choice(self, body: Object) -> ToolChoice:
        calling = mapping(first(mapping(first(body, _TOOL_CONFIG)), _CALLING))
        names = sequence(first(calling, ("allowedFunctionNames", "allowed_function_names")))
        required = str(calling.get("mode")).upper() in ("ANY", "2")  # some clients send an enum's number
        return ToolChoice(required, names[0] if required and len(names) == 1 else None)

    def free_choice(self, body: Object) -> Object:
        rest = omit(mapping(first(body, _TOOL_CONFIG)), *_CALLING)
        return {**omit(body, *_TOOL_CONFIG), "toolConfig": {**rest, "functionCallingConfig": {"mode": "AUTO"}}}

    def calls(self, candidate: Object) -> list[RequestedCall]:
        parts = [(part, first(mapping(part), _CALL)) for part in _parts(candidate)]
        return [asked_in(part, {"args": {}, **mapping(call)}) for part, call in parts if call is not None]

    def without(self, candidate: Object, parts: list[Object]) -> Object:
        kept = [part for part in _parts(candidate) if part not in parts]
        return {**candidate, "content": {"role": "model", "parts": kept}}

    def said(self, candidate: Object) -> list[Json]:
        return [{"role": "model", "parts": _parts(candidate)}]

    def results(self, answers: Sequence[AnsweredCall]) -> list[Json]:
        return [{"role": "user", "parts": [{"functionResponse": _response(answer)} for answer in answers]}]

    def join(self, results: list[Json], later: list[Json]) -> list[Json]:
        if not later:
            return results
        return [{"role": "user", "parts": [*results[0]["parts"], *_listed(mapping(later[0]).get("parts"))]}, *later[1:]]

    def restate(self, text: str | None, calls: Sequence[ToolCall]) -> Object:
        parts: list[Object] = [{"text": text}] if text else []
        for call in calls:
            asks = {"name": call.name, "args": as_object(call.args)}
            parts.append({"functionCall": asks, "thoughtSignature": _UNSIGNED})
        return {"content": {"parts": parts}}

    def stream(self, reply: Object, body: Object, target: Target) -> Response:
        if "alt=sse" in target.query.split("&"):
            return event_stream([f"data: {dumps(reply)}"])
        return json_response([reply])


def _listed(value: Json) -> list[Json]:
    """Gemini takes one object in place of a list of them."""
    return [value] if isinstance(value, dict) else sequence(value)


def _parts(candidate: Object) -> list[Json]:
    return _listed(mapping(candidate.get("content")).get("parts"))


def _response(answer: AnsweredCall) -> Object:
    call, result = answer.asked.call, answer.result
    value = output if isinstance(output := answer.output, dict) else {"result": output}
    response = {"name": call.name, "response": value if result.error is None else {"error": result.error}}
    return {**response, "id": call.id} if call.id else response
