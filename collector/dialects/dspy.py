"""DSPy under OpenInference. A model call is the repr of its request and response, and the answer is a tool call."""

from collector.dialects.base import Kind
from collector.dialects.openinference import OpenInference
from collector.messages.payloads import answer_in_call
from collector.messages.reprs import parse_repr
from collector.messages.values import mapping, text
from schemas.jsontext import Json
from schemas.trajectory import Message

_ANSWER_TOOLS = ("submit", "finish")


class Dspy(OpenInference):
    scope = "dspy"
    answer_is_exact = True

    def kind(self) -> Kind:
        kind = super().kind()
        return Kind.STEP if kind is Kind.TOOL and self.tool() in _ANSWER_TOOLS else kind

    def payload(self, keys: tuple[str, ...], partial: bool) -> Json:
        found = super().payload(keys, partial)
        if self.kind() is not Kind.MODEL:
            return mapping(found).get("input_args", found)
        return parse_repr(text(found) or text(mapping(found).get("prompt")) or "") or found

    def reply(self) -> list[Message] | None:
        return [
            answer_in_call(message, lambda name: name in _ANSWER_TOOLS) for message in super().reply() or ()
        ] or None

    def tool(self) -> str | None:
        return (super().tool() or "").removesuffix(".__call__").removesuffix(".acall")
