"""Messages sent one to a record, as span events or as log records."""

from collections.abc import Sequence
from typing import NamedTuple

from collector.messages.blocks import read_block
from collector.messages.reader import read_messages
from collector.messages.values import mapping, parse_json_or_keep, text
from collector.otlp.records import Attributes, Log, Span, decode_attributes
from schemas.jsontext import Json
from schemas.trajectory import Message

CHOICE = "gen_ai.choice"
_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "developer", "user", "assistant", "tool")}
_DETAILS = ("gen_ai.client.inference.operation.details", "gen_ai.content.prompt", "gen_ai.content.completion")


class MessageRecord(NamedTuple):
    name: str
    body: dict[str, Json]


def gather_records(span: Span, logs: Sequence[Log]) -> tuple[Attributes, list[MessageRecord]]:
    """The attributes that were sent apart from a span, and its records of single messages."""
    sent = [(log.event_name, log.attributes, log.body) for log in logs]
    sent += [(e.name, decode_attributes(e.attributes), None) for e in span.proto.events if e.name.startswith("gen_ai.")]
    details: Attributes = {}
    records = []
    for name, attributes, body in sent:
        if name in _DETAILS:
            details |= mapping(body) | attributes
        elif name in _ROLES or name == CHOICE:
            body = mapping(parse_json_or_keep(body or attributes.get("gen_ai.event.content"))) or attributes
            records.append(MessageRecord(name, body))
            if "user.id" in attributes:
                details["user.id"] = attributes["user.id"]
    return details, records


def content(value: Json) -> Json:
    """Content in a field that can only hold text: blocks are written there as JSON, and so is emptiness."""
    if type(value) is not str:
        return value
    if value in ('""', "null", "[]"):
        return None
    blocks = parse_json_or_keep(value) if value.startswith("[") else None
    if type(blocks) is list and all(type(block) is dict for block in blocks) and any(map(read_block, blocks)):
        return blocks
    return value


def read_prompt(records: Sequence[MessageRecord]) -> list[Message] | None:
    """The messages that the model was sent."""
    messages: list[Message] = []
    answered: set[str] = set()
    for message in read_messages([_message(body, _ROLES[name]) for name, body in records if name in _ROLES]):
        if message.role != "tool":
            answered.clear()
        elif message.call_id in answered:
            continue  # Bedrock's results are sent as tool messages, and again inside the user's
        elif message.call_id:
            answered.add(message.call_id)
        messages.append(message)
    return messages or None


def read_reply(records: Sequence[MessageRecord]) -> list[Message] | None:
    """The model's first choice."""
    choices = [body for name, body in records if name == CHOICE]
    # A streamed answer may come as several records of the same choice.
    bodies = [choice.get("message", choice) for choice in choices if not choice.get("index")]
    said = read_messages([_message(b if type(b) is dict else {"content": b}, "assistant") for b in bodies])
    return said[-1:] or None


def finish_reason(records: Sequence[MessageRecord]) -> str | None:
    return next((text(body.get("finish_reason")) for name, body in records if name == CHOICE), None)


def _message(body: dict[str, Json], role: str) -> dict[str, Json]:
    said = body.get("content")
    if type(said) is dict and "parts" in said:  # Gemini's own message
        return {"role": role, "parts": said["parts"]}
    return {**body, "role": role, "content": content(said), "tool_calls": parse_json_or_keep(body.get("tool_calls"))}
