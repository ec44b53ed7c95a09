"""smolagents under OpenInference. Its answer is a call to a tool, and its history is prose."""

from collector.dialects.base import Kind
from collector.dialects.openinference import OpenInference
from collector.messages.flattened import unflatten
from collector.messages.payloads import answer_in_call
from collector.messages.reader import read_messages
from collector.messages.values import parse_literal, sequence, text
from schemas.jsontext import Json
from schemas.trajectory import Message

_ANSWER_TOOL = "final_answer"


class Smolagents(OpenInference):
    scope = "smolagents"
    answer_is_exact = True

    def kind(self) -> Kind:
        return Kind.STEP if self.attributes.get("tool.name") == _ANSWER_TOOL else super().kind()

    def prompt(self) -> list[Message] | None:
        entries = [_as_chat(entry) for entry in unflatten(self.attributes, "llm.input_messages.")]
        messages: list[Message] = []
        for message in read_messages(entries):
            if message.role == "tool" and not (messages and messages[-1].tool_calls):
                continue  # the echo of an answer, or the error of a step that the history leaves out
            messages.append(_answering(message))
        return messages or None

    def reply(self) -> list[Message] | None:
        return [_answering(message) for message in super().reply() or ()] or None


def _as_chat(entry: dict[str, Json]) -> dict[str, Json]:
    blocks = sequence(entry.get("contents"))
    said = text(entry.get("content")) or "\n".join(text(block.get("text")) or "" for block in blocks)
    if entry.get("role") == "tool-call":
        return {"role": "assistant", "tool_calls": parse_literal(said.removeprefix("Calling tools:"))}
    if entry.get("role") == "tool-response":
        return {"role": "tool", "content": said.removeprefix("Observation:\n")}
    return {**entry, "content": said.removeprefix("New task:\n")}


def _answering(message: Message) -> Message:
    return answer_in_call(message, lambda name: name == _ANSWER_TOOL)
