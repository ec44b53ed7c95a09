"""OpenTelemetry's first instrumentation of the OpenAI Agents SDK, which writes a model's calls as Python reprs."""

from collector.dialects.genai import GenAI
from collector.messages.reader import read_messages
from collector.messages.reprs import parse_repr
from collector.messages.values import mapping, parse_literal, sequence, text
from schemas.jsontext import Json
from schemas.trajectory import Message

_PLACEHOLDER_NAME = "OpenAI Agent"


class OpenAIAgents(GenAI):
    scope = "instrumentation.openai_agents"

    def prompt(self) -> list[Message] | None:
        return [_unwrapped(message) for message in super().prompt() or ()] or None

    def reply(self) -> list[Message] | None:
        entries = sequence(self.structure("gen_ai.output.messages", partial=True))
        parts = [_revived(part) for entry in entries for part in sequence(mapping(entry).get("parts"))]
        return read_messages([{"role": "assistant", "parts": parts}]) if parts else super().reply()

    def agent(self) -> str | None:
        name = super().agent()
        return None if name == _PLACEHOLDER_NAME else name


def _unwrapped(message: Message) -> Message:
    """An earlier answer is the repr of its block."""
    block = mapping(parse_literal(message.content)) if message.role == "assistant" else {}
    if block.get("type") != "output_text":
        return message
    return message.model_copy(update={"content": text(block.get("text"))})


def _revived(part: Json) -> Json:
    said = text(mapping(part).get("content")) or ""
    return (said.startswith("Response") and parse_repr(said)) or part
