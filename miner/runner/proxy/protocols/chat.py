"""OpenAI's Chat Completions, which many other providers serve too."""

from collections.abc import Iterator, Sequence

from starlette.responses import Response

from collector.messages.openai_chat import chat_message
from collector.messages.values import mapping, sequence
from miner.runner.proxy.protocols.base import (
    AnsweredCall,
    ModelProtocol,
    Object,
    RequestedCall,
    Target,
    ToolChoice,
    asked_in,
    omit,
    split_tools,
)
from miner.runner.replay.http import event_stream
from schemas.jsontext import Json, dumps
from schemas.trajectory import Message, ToolCall

# Search and other work that OpenAI, Azure, xAI and OpenRouter do on their side.
_HOSTED = ("web_search_options", "data_sources", "search_parameters", "plugins", "mcp_servers")


class ChatCompletions(ModelProtocol):
    candidates_key = "choices"

    def is_reply(self, reply: Object) -> bool:
        choices = self.candidates(reply)
        return bool(choices) and all(isinstance(choice.get("message"), dict) for choice in choices)

    def prepare(self, body: Object) -> tuple[Object, list[str]]:
        safe, removed = split_tools(body, lambda tool: tool.get("type", "function") in ("function", "custom"))
        removed += [key for key in _HOSTED if body.get(key) is not None]
        return omit(safe, "stream", "stream_options", *_HOSTED), removed

    def choice(self, body: Object) -> ToolChoice:
        stated = body.get("tool_choice") or body.get("function_call")
        if not isinstance(stated, dict):
            return ToolChoice(stated in ("required", "any"))
        if "allowed_tools" in stated:
            return ToolChoice(mapping(stated["allowed_tools"]).get("mode") == "required")
        return ToolChoice(True, mapping(stated.get("function") or stated.get("custom") or stated).get("name"))

    def free_choice(self, body: Object) -> Object:
        if allowed := mapping(mapping(body.get("tool_choice")).get("allowed_tools")):
            return {**body, "tool_choice": {"type": "allowed_tools", "allowed_tools": {**allowed, "mode": "auto"}}}
        return omit(body, "tool_choice", "function_call")

    def calls(self, candidate: Object) -> list[RequestedCall]:
        message = candidate["message"]
        listed = message.get("tool_calls") or []
        parts = [*(listed if isinstance(listed, list) else [listed]), *filter(None, [message.get("function_call")])]
        return [asked_in(part, takes_text=mapping(part).get("type") == "custom") for part in parts]

    def without(self, candidate: Object, parts: list[Object]) -> Object:
        message = omit(candidate["message"], "tool_calls", "function_call")
        if kept := [part for part in sequence(candidate["message"].get("tool_calls")) if part not in parts]:
            message["tool_calls"] = kept
        return {**candidate, "message": message}

    def said(self, candidate: Object) -> list[Json]:
        message = {key: value for key, value in candidate["message"].items() if value not in (None, [])}
        if "audio" in message:
            message["audio"] = {"id": mapping(message["audio"]).get("id")}
        return [{"role": "assistant", "content": None, **omit(message, "annotations")}]

    def results(self, answers: Sequence[AnsweredCall]) -> list[Json]:
        return [
            {"role": "function", "name": answer.asked.call.name, "content": answer.text}
            if answer.asked.part.keys().isdisjoint(("function", "custom"))
            else {"role": "tool", "tool_call_id": answer.asked.call.id, "content": answer.text}
            for answer in answers
        ]

    def restate(self, text: str | None, calls: Sequence[ToolCall]) -> Object:
        return {"message": chat_message(Message(role="assistant", content=text, tool_calls=list(calls)))}

    def stream(self, reply: Object, body: Object, target: Target) -> Response:
        about = {**omit(reply, "usage"), "object": "chat.completion.chunk"}
        chunks = [{**about, "choices": [piece]} for choice in reply["choices"] for piece in _pieces(choice)]
        if mapping(body.get("stream_options")).get("include_usage") and reply.get("usage"):
            chunks.append({**about, "choices": [], "usage": reply["usage"]})
        return event_stream([*(f"data: {dumps(chunk)}" for chunk in chunks), "data: [DONE]"])


def _pieces(choice: Object) -> Iterator[Object]:
    message, at = choice["message"], {"index": choice["index"], "finish_reason": None}
    delta = {key: value for key, value in omit(message, "tool_calls").items() if value is not None}
    yield {**at, "delta": {"role": "assistant", "content": ""}}
    yield {**at, "delta": omit(delta, "role"), "logprobs": choice.get("logprobs")}
    for index, call in enumerate(sequence(message.get("tool_calls"))):
        yield {**at, "delta": {"tool_calls": [{**call, "index": index}]}}
    yield {**omit(choice, "message", "logprobs"), "delta": {}, "finish_reason": choice.get("finish_reason") or "stop"}
