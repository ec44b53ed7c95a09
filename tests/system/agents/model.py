"""The scripted model behind three providers' APIs, whole and streamed."""

import ast
import json
from uuid import uuid4

from tests.system.agents.script import Call, Request, Script

KEY = "key-of-the-agent-0f3a9c"
TOKENS_IN, TOKENS_OUT = 120, 15
ECHOED = {"/v1/responses": ["model", "instructions", "tools"]}  # what a reply repeats of its request


class Model:
    def __init__(self):
        self.script = Script()
        self.routes = set()

    def answer(self, path, headers, body):
        if KEY not in (headers.get("x-api-key"), headers.get("authorization", "").removeprefix("Bearer ")):
            return 401, "application/json", json.dumps({"error": {"message": "The key is wrong."}})
        self.routes.add(path)
        read, write, stream = APIS[path]
        echoed = {key: body[key] for key in ECHOED.get(path, ["model"]) if key in body}
        whole = {"id": f"reply_{uuid4().hex}", **write(self.script.next_move(read(body))), **echoed}
        if body.get("stream"):
            return 200, "text/event-stream", "".join(stream(whole))
        return 200, "application/json", json.dumps(whole)


def _text(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or [])


def _value(content):
    """Frameworks send a tool's result as JSON or as Python's repr, and Pydantic AI sends a list item by item."""
    if isinstance(content, list) and len(content) > 1:
        return [_value([part]) for part in content]
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(_text(content))
        except (ValueError, SyntaxError):
            pass
    return _text(content)


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


def _read_chat(body):
    request, names = Request("", [tool["function"]["name"] for tool in body.get("tools", [])]), {}
    for message in body["messages"]:
        names |= {call["id"]: call["function"]["name"] for call in message.get("tool_calls") or []}
        if message["role"] == "system":
            request.prompt += _text(message["content"])
        elif message["role"] == "user":
            request.said.append(_text(message["content"]))
        elif message["role"] == "tool":
            request.results[names[message["tool_call_id"]]] = _value(message["content"])
    return request


def _write_chat(move):
    if isinstance(move, Call):
        function = {"name": move.name, "arguments": json.dumps(move.args)}
        call = {"id": f"call_{uuid4().hex}", "type": "function", "function": function}
        message, reason = {"content": None, "tool_calls": [call]}, "tool_calls"
    else:
        message, reason = {"content": move}, "stop"
    return {
        "object": "chat.completion",
        "created": 1,
        "choices": [{"index": 0, "message": {"role": "assistant", **message}, "finish_reason": reason}],
        "usage": {"prompt_tokens": TOKENS_IN, "completion_tokens": TOKENS_OUT, "total_tokens": TOKENS_IN + TOKENS_OUT},
    }


def _stream_chat(whole):
    [choice] = whole["choices"]
    if calls := choice["message"].get("tool_calls"):
        start, rest = _halves(calls[0]["function"]["arguments"])
        first = {**calls[0], "function": {**calls[0]["function"], "arguments": start}}
        deltas = [{"tool_calls": [{"index": 0, **part}]} for part in (first, {"function": {"arguments": rest}})]
    else:
        deltas = [{"content": half} for half in _halves(choice["message"]["content"])]
    chunk = {**whole, "object": "chat.completion.chunk", "usage": None}
    chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in ({"role": "assistant"}, *deltas)]
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]})
    chunks.append({"choices": [], "usage": whole["usage"]})
    return [*(f"data: {json.dumps(chunk | fields)}\n\n" for fields in chunks), "data: [DONE]\n\n"]


def _read_responses(body):
    request, names = Request(body["instructions"], [tool["name"] for tool in body.get("tools", [])]), {}
    for item in body["input"]:
        if item.get("role") == "user":
            request.said.append(_text(item["content"]))
        elif item.get("type") == "function_call":
            names[item["call_id"]] = item["name"]
        elif item.get("type") == "function_call_output":
            request.results[names[item["call_id"]]] = _value(item["output"])
    return request


def _write_responses(move):
    if isinstance(move, Call):
        call = {"call_id": f"call_{uuid4().hex}", "name": move.name, "arguments": json.dumps(move.args)}
        item = {"type": "function_call", "id": f"fc_{uuid4().hex}", **call}
    else:
        part = {"type": "output_text", "text": move, "annotations": []}
        item = {"type": "message", "id": f"msg_{uuid4().hex}", "role": "assistant", "content": [part]}
    return {
        "object": "response",
        "created_at": 1,
        "status": "completed",
        "output": [{**item, "status": "completed"}],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": TOKENS_IN,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": TOKENS_OUT,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": TOKENS_IN + TOKENS_OUT,
        },
    }


def _stream_responses(whole):
    [item] = whole["output"]
    at = {"output_index": 0, "item_id": item["id"]}
    if item["type"] == "function_call":
        empty = {**item, "arguments": ""}
        filling = [("function_call_arguments.delta", {**at, "delta": half}) for half in _halves(item["arguments"])]
    else:
        empty, [part] = {**item, "content": []}, item["content"]
        at["content_index"] = 0
        filling = [("content_part.added", {**at, "part": {**part, "text": ""}})]
        filling += [("output_text.delta", {**at, "delta": half, "logprobs": []}) for half in _halves(part["text"])]
    events = [
        ("created", {"response": {**whole, "status": "in_progress", "output": [], "usage": None}}),
        ("output_item.added", {"output_index": 0, "item": empty}),
        *filling,
        ("output_item.done", {"output_index": 0, "item": item}),
        ("completed", {"response": whole}),
    ]
    return [_event(f"response.{kind}", sequence_number=n, **fields) for n, (kind, fields) in enumerate(events)]


def _read_messages(body):
    request, names = Request(_text(body["system"]), [tool["name"] for tool in body.get("tools", [])]), {}
    for message in body["messages"]:
        content = message["content"]
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            if block["type"] == "tool_use":
                names[block["id"]] = block["name"]
            elif block["type"] == "tool_result":
                request.results[names[block["tool_use_id"]]] = _value(block["content"])
            elif message["role"] == "user":
                request.said.append(block["text"])
    return request


def _write_messages(move):
    if isinstance(move, Call):
        block = {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": move.name, "input": move.args}
    else:
        block = {"type": "text", "text": move}
    return {
        "type": "message",
        "role": "assistant",
        "content": [block],
        "stop_reason": "tool_use" if isinstance(move, Call) else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT},
    }


def _stream_messages(whole):
    [block] = whole["content"]
    if block["type"] == "tool_use":
        empty = {**block, "input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in _halves(json.dumps(block["input"]))]
    else:
        empty, deltas = {**block, "text": ""}, [{"type": "text_delta", "text": half} for half in _halves(block["text"])]
    return [
        _event("message_start", message={**whole, "content": [], "stop_reason": None}),
        _event("content_block_start", index=0, content_block=empty),
        *(_event("content_block_delta", index=0, delta=delta) for delta in deltas),
        _event("content_block_stop", index=0),
        _event("message_delta", delta={"stop_reason": whole["stop_reason"]}, usage={"output_tokens": TOKENS_OUT}),
        _event("message_stop"),
    ]


APIS = {
    "/v1/chat/completions": (_read_chat, _write_chat, _stream_chat),
    "/v1/responses": (_read_responses, _write_responses, _stream_responses),
    "/v1/messages": (_read_messages, _write_messages, _stream_messages),
}
