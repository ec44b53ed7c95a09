"""LiteLLM's own callback. Its summary of a call loses the tool calls, which a child span has as Python reprs."""

from collector.dialects.base import Kind
from collector.dialects.input_output import InputOutputDialect
from collector.messages.usage import Usage
from collector.messages.values import parse_literal
from schemas.jsontext import Json
from schemas.trajectory import Message

_REQUEST = ("messages", "contents", "input", "system", "system_instruction", "instructions", "tools", "toolConfig")
_RESPONSE = (
    "id",
    "model",
    "role",
    "choices",
    "content",
    "candidates",
    "output",
    "stop_reason",
    "usage",
    "usageMetadata",
)


class LiteLLMSummary(InputOutputDialect):
    dialect = "litellm"
    markers = ("litellm.call_id",)
    is_lossy = True

    # Written on the application's own span, a failed call's summary still holds the outcome of the call before.

    def reply(self) -> list[Message] | None:
        return None if self.flags_error() else super().reply()

    def finish_reason(self) -> str | None:
        return None if self.flags_error() else super().finish_reason()

    def usage(self) -> Usage | None:
        return None if self.flags_error() else super().usage()

    def cost(self) -> float | None:
        return None if self.flags_error() else super().cost()


class LiteLLMExchange(InputOutputDialect):
    """The provider's request and response, with an attribute for each field, as in `llm.openai.messages`."""

    dialect = "litellm"
    markers = ()
    span_names = ("raw_gen_ai_request",)
    input_keys = _REQUEST
    output_keys = _RESPONSE

    def kind(self) -> Kind:
        # Embeddings and other requests have this span too.
        names = {key.rpartition(".")[2] for key in self.attributes}
        return Kind.OTHER if names.isdisjoint(("messages", "contents", "output")) else Kind.MODEL

    def payload(self, keys: tuple[str, ...], partial: bool) -> Json:
        fields = {key.rpartition(".")[2]: value for key, value in self.attributes.items()}
        return {name: parse_literal(fields[name]) for name in keys if name in fields}
