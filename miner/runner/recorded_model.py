"""Recorded model replies over OpenAI's Chat Completions and Responses APIs, whole or streamed."""

import time
from collections.abc import Callable

from starlette.requests import Request
from starlette.responses import Response

from collector.messages.openai_chat import chat_call, chat_message
from miner.runner.proxy.protocols.base import ModelProtocol, Object, Target
from miner.runner.proxy.protocols.chat import ChatCompletions
from miner.runner.proxy.protocols.responses import Responses
from miner.runner.replay.http import json_response, read_object
from miner.runner.replay.recordings import Replay
from schemas.jsontext import Json
from schemas.replay import RecordedReply
from schemas.trajectory import Message

_MODEL = "failmine-replay"


async def models(_: Request, __: Replay) -> Response:
    listed = {"id": _MODEL, "object": "model", "created": 0, "owned_by": "failmine"}
    return json_response({"object": "list", "data": [listed]})


async def chat_completions(request: Request, replay: Replay) -> Response:
    return await _answer(request, replay, _completion, ChatCompletions())


async def responses(request: Request, replay: Replay) -> Response:
    return await _answer(request, replay, _response, Responses())


async def _answer(
    request: Request,
    replay: Replay,
    whole: Callable[[RecordedReply, Object], Object],
    protocol: ModelProtocol,
) -> Response:
    asked = await read_object(request)
    if not (reply := replay.next_reply()):
        # A status that clients do not retry.
        message = f"unrecorded call: the scenario's model_replies have no reply for request {replay.model_requests}"
        error = {"message": message, "type": "invalid_request_error", "code": "unrecorded"}
        return json_response({"error": error}, 404)
    answer = whole(reply, {"id": f"replay-{replay.model_requests}", "model": asked.get("model") or _MODEL})
    return (
        protocol.stream(answer, asked, Target(request.url.path, "")) if asked.get("stream") else json_response(answer)
    )


def _usage(reply: RecordedReply, input_name: str, output_name: str, **details: Json) -> Object:
    """Nothing, unless it was recorded: a zero would pass any token budget."""
    if reply.input_tokens is None or reply.output_tokens is None:
        return {}
    counts = {input_name: reply.input_tokens, output_name: reply.output_tokens}
    return {"usage": {**counts, "total_tokens": reply.input_tokens + reply.output_tokens, **details}}


def _completion(reply: RecordedReply, about: Object) -> Object:
    message = chat_message(Message(role="assistant", content=reply.content, tool_calls=reply.tool_calls))
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if reply.tool_calls else "stop"}
    usage = _usage(reply, "prompt_tokens", "completion_tokens")
    return {**about, "object": "chat.completion", "created": int(time.time()), "choices": [choice], **usage}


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
