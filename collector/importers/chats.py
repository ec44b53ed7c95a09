"""Reads chat logs in OpenAI's form, and turns them into the spans that an instrumented agent would have sent."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from itertools import accumulate

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from collector.feedback.fields import derived_id
from collector.importers.dates import DateOrder, parse_time
from collector.importers.otlp import key_values, request_of
from collector.messages.blocks import read_call
from collector.messages.reader import name_calls, read_messages, role_of
from collector.messages.steps import awaiting_results, split_turns
from collector.messages.values import mapping, parse_json_or_keep, sequence
from schemas.errors import FailmineError
from schemas.jsontext import Json, dumps
from schemas.trajectory import Message, ToolCall

_CONVERSATION = ("conversation_id", "conversationId", "session_id", "sessionId", "thread_id", "chat_id")
_USER = ("user_id", "userId", "user", "safety_identifier")
_TIME = ("started_at", "timestamp", "created_at", "createdAt", "created", "time", "date")

# A turn carries only the latest part of its history, so that the spans grow in step with the chat.
MAX_HISTORY_MESSAGES = 200
MAX_HISTORY_CHARS = 256_000
SCOPE = "failmine.import"

_TICK = 1000  # nanoseconds between messages: it keeps their order and claims no duration


@dataclass(frozen=True)
class ChatOptions:
    """What a log does not say about itself."""

    service: str = "imported"
    environment: str | None = None
    zone: tzinfo = UTC
    date_order: DateOrder | None = None


@dataclass(frozen=True)
class Chat:
    """A whole conversation, or one request with its response."""

    messages: list[Message]
    reply: list[Message] | None  # only of a single logged call
    response: dict[str, Json]
    service: str
    environment: str | None
    conversation_id: str | None
    user_id: str | None
    model: str | None
    tools: Json
    metadata: dict[str, Json]
    started_at: datetime | None
    asked_at: list[datetime | None]  # of each user message, if the log has that


def is_chat(document: dict[str, Json]) -> bool:
    return "messages" in _body(document.get("request")) or "messages" in document


def read_chat(document: dict[str, Json], options: ChatOptions) -> Chat:
    request = document if "messages" in document else _body(document["request"])
    response = _body(document.get("response")) or (document if "choices" in document else {})
    metadata = mapping(request.get("metadata")) | mapping(document.get("metadata"))
    stated = {**metadata, **response, **request, **document}
    items = sequence(parse_json_or_keep(request["messages"]))
    roles = [_role(mapping(item)) for item in items]
    messages = name_calls(read_messages(items))
    if isinstance(system := stated.get("system"), str):
        messages.insert(0, Message(role="system", content=system))
    choice = mapping(next(iter(sequence(response.get("choices"))), None))
    reply = read_messages([choice.get("message")], "assistant") or None
    if not reply and not any(message.role == "assistant" for message in messages):
        raise FailmineError("the chat has no assistant message: `messages` must be a list of {role, content}")
    asked_at = [_stated_time(item, options) for item, role in zip(items, roles, strict=True) if role == "user"]
    conversation = _first(stated, _CONVERSATION)
    return Chat(
        messages=messages,
        reply=reply,
        response={**response, "finish_reason": choice.get("finish_reason")},
        service=_first(stated, ("service", "service_name")) or options.service,
        environment=_first(stated, ("environment",)) or options.environment,
        # The id of a single call names no conversation.
        conversation_id=conversation if reply else conversation or _first(document, ("id",)) or derived_id(messages),
        user_id=_first(stated, _USER),
        model=_first(stated, ("model",)),
        tools=stated.get("tools") or stated.get("functions"),
        metadata=metadata,
        started_at=_stated_time(stated, options) or next(filter(None, asked_at), None),
        asked_at=asked_at if len(asked_at) == sum(message.role == "user" for message in messages) else [],
    )


def _role(item: dict[str, Json]) -> str | None:
    """Raises where the message, or a call in it, would otherwise be left out unseen."""
    if not all(read_call(mapping(call)) for call in sequence(item.get("tool_calls"))):
        raise FailmineError("a tool call has no name")
    if not isinstance(stated := item.get("role"), str):
        return None
    if role := role_of(stated):
        return role
    raise FailmineError(f"a message has the role {stated[:40]!r}: use system, user, assistant or tool")


def _body(value: Json) -> dict[str, Json]:
    """The Batch API and most proxies keep a request or a response under `body`."""
    outer = mapping(parse_json_or_keep(value))
    return mapping(parse_json_or_keep(outer.get("body"))) or outer


def _first(stated: dict[str, Json], keys: tuple[str, ...]) -> str | None:
    for key in keys:
        if isinstance(value := stated.get(key), str | int | float) and value != "":
            return str(int(value) if isinstance(value, float) and value.is_integer() else value)
    return None


def _stated_time(stated: dict[str, Json], options: ChatOptions) -> datetime | None:
    cell = _first(stated, _TIME)
    try:
        return None if cell in (None, "0") else parse_time(cell, options.zone, lambda: options.date_order)
    except ValueError as error:
        raise FailmineError(f"the chat's time: {error}") from None


def chat_traces(chat: Chat, undated: datetime) -> Iterator[tuple[str, ExportTraceServiceRequest]]:
    """One trace a turn, with an id that follows from the content, so that a second import is a resend."""
    resource = {"service.name": chat.service, "deployment.environment.name": chat.environment}
    start = _nanoseconds(chat.started_at or undated)
    for spans in [[_logged_call(chat, start)]] if chat.reply else _turns(chat, start):
        yield spans[0].trace_id.hex(), request_of(resource, SCOPE, spans)


def _logged_call(chat: Chat, start: int) -> Span:
    """A trace of its own, which the assembler joins to the calls that continue it."""
    usage, reason = mapping(chat.response.get("usage")), chat.response["finish_reason"]
    attributes = {
        **_identity(chat),
        **_model_call(chat, chat.reply or []),
        "gen_ai.input.messages": _json_array([_entry(message) for message in chat.messages]),
        "gen_ai.tool.definitions": chat.tools,
        "gen_ai.response.id": chat.response.get("id"),
        "gen_ai.response.finish_reasons": reason and [reason],
        "gen_ai.usage.input_tokens": usage.get("prompt_tokens"),
        "gen_ai.usage.output_tokens": usage.get("completion_tokens"),
    }
    trace_id = _digest(chat.service, chat.started_at, chat.conversation_id, chat.user_id, chat.messages, chat.response)
    return _span(trace_id, 0, "chat", start + len(chat.messages) * _TICK, attributes)


def _turns(chat: Chat, start: int) -> Iterator[list[Span]]:
    messages = chat.messages
    entries = [_entry(message) for message in messages]
    sizes = [0, *accumulate(map(len, entries))]
    asked = [index for index, message in enumerate(messages) if message.role == "user"]
    times = dict(zip(asked, chat.asked_at, strict=False))
    preamble = next(index for index, message in enumerate(messages) if message.role != "system")
    for first, last in split_turns(messages):
        if messages[first].role != "user":
            if asked:
                continue  # a greeting is only history for the first turn
            first = preamble - 1
        if asked_at := times.get(first):
            start = max(start, _nanoseconds(asked_at))
        if not any(message.role == "assistant" for message in messages[first + 1 : last]):
            continue
        oldest = max(first - MAX_HISTORY_MESSAGES, bisect_left(sizes, sizes[max(first, 0)] - MAX_HISTORY_CHARS))
        # A history that is cut starts with a user message, so that no result loses its call.
        oldest = asked[bisect_left(asked, oldest)] if asked and oldest > preamble else preamble
        prompt = _json_array(entries[:preamble] + entries[oldest : first + 1])
        trace_id = _digest(chat.service, chat.conversation_id, first, entries[max(first, 0) : last])
        yield _turn(chat, trace_id, start + first * _TICK, prompt, messages[first + 1 : last])


def _turn(chat: Chat, trace_id: bytes, start: int, prompt: str, replies: list[Message]) -> list[Span]:
    root = _span(trace_id, 0, "invoke_agent", start, {"gen_ai.operation.name": "invoke_agent", **_identity(chat)})
    root.end_time_unix_nano += len(replies) * _TICK
    opening = {"gen_ai.input.messages": prompt, "gen_ai.tool.definitions": chat.tools}
    spans: list[Span] = []
    waiting: dict[str | None, list[ToolCall]] = {}
    for number, message in enumerate(replies, 1):
        if message.role == "assistant":
            waiting |= awaiting_results(message, message.tool_calls)
            span = _span(trace_id, number, "chat", start + number * _TICK, _model_call(chat, [message]) | opening)
            opening = {}
        elif message.role == "tool" and waiting.get(message.call_id):
            call = waiting[message.call_id].pop()
            span = _span(trace_id, number, f"execute_tool {call.name}", start + number * _TICK, _tool(call, message))
            if message.is_error or (message.content or "").startswith("Error"):
                span.status.code, span.status.message = Status.STATUS_CODE_ERROR, message.content or ""
        else:
            continue
        span.parent_span_id = root.span_id
        spans.append(span)
    return [*spans, root]


def _identity(chat: Chat) -> dict[str, Json]:
    own = {f"metadata.{key}": value for key, value in chat.metadata.items()}
    return {"gen_ai.conversation.id": chat.conversation_id, "user.id": chat.user_id, **own}


def _model_call(chat: Chat, reply: list[Message]) -> dict[str, Json]:
    output = _json_array([_entry(message) for message in reply])
    return {"gen_ai.operation.name": "chat", "gen_ai.request.model": chat.model, "gen_ai.output.messages": output}


def _tool(call: ToolCall, result: Message) -> dict[str, Json]:
    return {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": call.name,
        "gen_ai.tool.call.id": call.id,
        "gen_ai.tool.call.arguments": call.args,
        "gen_ai.tool.call.result": result.content or "",
    }


def _entry(message: Message) -> str:
    """A message as the GenAI conventions write it."""
    parts: list[dict[str, Json]] = []
    if message.role == "tool":
        parts.append({"type": "tool_call_response", "id": message.call_id, "response": message.content})
    elif message.content:
        parts.append({"type": "text", "content": message.content})
    parts += [{"type": "tool_call", "id": c.id, "name": c.name, "arguments": c.args} for c in message.tool_calls]
    return dumps({"role": message.role, "parts": parts})


def _json_array(entries: list[str]) -> str:
    return f"[{','.join(entries)}]"


def _span(trace_id: bytes, number: int, name: str, start: int, attributes: dict[str, Json]) -> Span:
    return Span(
        trace_id=trace_id,
        span_id=_digest(trace_id.hex(), number)[:8],
        name=name,
        start_time_unix_nano=start,
        end_time_unix_nano=start + _TICK // 2,
        attributes=key_values({**attributes, "failmine.untimed": True}),
    )


def _digest(*parts: Json) -> bytes:
    return bytes.fromhex(derived_id(*parts))


def _nanoseconds(moment: datetime) -> int:
    return max(_TICK, round(moment.timestamp() * 1e6) * 1000)
