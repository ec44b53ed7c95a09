"""Recorded model replies over OpenAI's Chat Completions and Responses APIs, whole or streamed."""

import re
import time
from collections.abc import Callable, Iterator
from typing import TypeAlias

from starlette.requests import Request
from starlette.responses import Response

from collector.messages.openai_chat import chat_call, chat_message
from miner.runner.replay.http import event_stream, json_response, read_object
from miner.runner.replay.recordings import Replay
from schemas.jsontext import Json, dumps
from schemas.replay import RecordedReply
from schemas.trajectory import Message

Object: TypeAlias = dict[str, Json]

_MODEL = "failmine-replay"


async def models(_: Request, __: Replay) -> Response:
    listed = {"id": _MODEL, "object": "model", "created": 0, "owned_by": "failmine"}
    return json_response({"object": "list", "data": [listed]})


async def chat_completions(request: Request, replay: Replay) -> Response:
    return await _answer(request, replay, _completion, _completion_events)


async def responses(request: Request, replay: Replay) -> Response:
    return await _answer(request, replay, _response, _response_events)


async def _answer(
    request: Request,
    replay: Replay,
    whole: Callable[[RecordedReply, Object], Object],
    events: Callable[[Object, Object], Iterator[str]],
) -> Response:
    asked = await read_object(request)
    if not (reply := replay.next_reply()):
        # A status that clients do not retry.
        message = f"unrecorded call: the scenario's model_replies have no reply for request {replay.model_requests}"
        error = {"message": message, "type": "invalid_request_error", "code": "unrecorded"}
        return json_response({"error": error}, 404)
    answer = whole(reply, {"id": f"replay-{replay.model_requests}", "model": asked.get("model") or _MODEL})
    return event_stream(events(answer, asked)) if asked.get("stream") else json_response(answer)


def _usage(reply: RecordedReply, input_name: str, output_name: str, **details: Json) -> Object:
    """Nothing, unless it was recorded: a zero would pass any token budget."""
    if reply.input_tokens is None or reply.output_tokens is None:
        return {}
    counts = {input_name: reply.input_tokens, output_name: reply.output_tokens}
    return {"usage": {**counts, "total_tokens": reply.input_tokens + reply.output_tokens, **details}}


def _pieces(text: str) -> list[str]:
    """Several deltas, so that a client's own joining is put to use."""
    return re.findall(r".{1,24}", text, re.DOTALL)


def _completion(reply: RecordedReply, about: Object) -> Object:
    message = chat_message(Message(role="assistant", content=reply.content, tool_calls=reply.tool_calls))
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if reply.tool_calls else "stop"}
    usage = _usage(reply, "prompt_tokens", "completion_tokens")
    return {**about, "object": "chat.completion", "created": int(time.time()), "choices": [choice], **usage}


def _completion_events(completion: Object, asked: Object) -> Iterator[str]:
    about = {**completion, "object": "chat.completion.chunk"}
    usage, options = about.pop("usage", None), asked.get("stream_options")

    def chunk(delta: Object, finish_reason: str | None = None) -> str:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
        return "data: " + dumps({**about, "choices": choices})

    choice = completion["choices"][0]
    yield chunk({"role": "assistant"})
    for piece in _pieces(choice["message"]["content"] or ""):
        yield chunk({"content": piece})
    for index, call in enumerate(choice["message"].get("tool_calls", ())):
        yield chunk({"tool_calls": [{**call, "index": index, "function": {**call["function"], "arguments": ""}}]})
        for piece in _pieces(call["function"]["arguments"]):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield chunk({}, choice["finish_reason"])
    if usage and isinstance(options, dict) and options.get("include_usage"):
        yield "data: " + dumps({**about, "choices": [], "usage": usage})
    yield "data: [DONE]"


def _response(reply: RecordedReply, about: Object) -> Object:
    items: list[Object] = []
    if reply.content is not None:
        text = {"type": "output_text", "text": reply.content, "annotations": []}
        items.append({"type": "message", "role": "assistant", "content": [text]})
    for call in reply.tool_calls:
        items.append({"type": "function_call", "call_id": call.id, **chat_call(call)["function"]})
    output = [{**item, "id": f"{about['id']}-{index}", "status": "completed"} for index, item in enumerate(items)]
    required = {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "created_at": int(time.time())}
    # Clients require these. A replay has no cache, and does no reasoning.
    details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    usage = _usage(reply, "input_tokens", "output_tokens", **details)
    return {**about, **required, "object": "response", "status": "completed", "output": output, **usage}


def _response_events(response: Object, _: Object) -> Iterator[str]:
    begun: Object = {**response, "status": "in_progress", "output": [], "usage": None}
    events: list[tuple[str, Object]] = [("created", {"response": begun})]
    for index, item in enumerate(response["output"]):
        events += [(kind, {**fields, "output_index": index}) for kind, fields in _item_events(item)]
    events.append(("completed", {"response": response}))
    for number, (kind, fields) in enumerate(events):
        event = {"type": f"response.{kind}", "sequence_number": number, **fields}
        yield f"event: response.{kind}\ndata: {dumps(event)}"


def _item_events(item: Object) -> Iterator[tuple[str, Object]]:
    at: Object = {"item_id": item["id"]}
    if item["type"] == "message":
        part, at = item["content"][0], {**at, "content_index": 0}
        yield "output_item.added", {"item": {**item, "status": "in_progress", "content": []}}
        yield "content_part.added", {**at, "part": {**part, "text": ""}}
        yield from (("output_text.delta", {**at, "delta": piece, "logprobs": []}) for piece in _pieces(part["text"]))
        yield "output_text.done", {**at, "text": part["text"], "logprobs": []}
        yield "content_part.done", {**at, "part": part}
    else:
        yield "output_item.added", {"item": {**item, "status": "in_progress", "arguments": ""}}
        yield from (("function_call_arguments.delta", {**at, "delta": piece}) for piece in _pieces(item["arguments"]))
        yield "function_call_arguments.done", {**at, "name": item["name"], "arguments": item["arguments"]}
    yield "output_item.done", {"item": item}
