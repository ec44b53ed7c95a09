"""Logfire's own instrumentations, which record a call's arguments under their Python names."""

from collections.abc import Sequence

from collector.dialects.base import Kind
from collector.dialects.input_output import InputOutputDialect
from collector.messages.payloads import nested_field
from collector.messages.values import mapping, parse_json_or_keep, text
from collector.otlp.records import Log, Span
from schemas.jsontext import Json

_TEMPLATE = "logfire.msg_template"
_KINDS = {
    "Agent run": Kind.AGENT,
    "Function": Kind.TOOL,
    "Chat completion": Kind.MODEL,
    "Responses API": Kind.MODEL,
    "Guardrail": Kind.ASIDE,
}


class LogfireAgents(InputOutputDialect):
    """Of the OpenAI Agents SDK."""

    dialect = "logfire"
    scope = "logfire.openai_agents"
    markers = (_TEMPLATE,)
    input_keys = ("raw_input", "input")
    output_keys = ("response", "output")

    def __init__(self, span: Span, logs: Sequence[Log]) -> None:
        super().__init__(span, logs)
        # These names are too plain to be trusted on any other span.
        error = mapping(parse_json_or_keep(self.attributes.get("error")))
        standard = {
            "gen_ai.conversation.id": self.attributes.get("group_id"),
            "error.message": text(mapping(error.get("data")).get("error")) or error.get("message"),
        }
        self.attributes = standard | self.attributes

    def kind(self) -> Kind:
        template = str(self.attributes[_TEMPLATE])
        return next((kind for start, kind in _KINDS.items() if template.startswith(start)), Kind.STEP)

    def instructions(self) -> str | None:
        return text(mapping(self.returned).get("instructions")) or super().instructions()

    def definitions(self) -> Json:
        return mapping(self.returned).get("tools") or self.attributes.get("tools") or super().definitions()

    def agent(self) -> str | None:
        return text(self.attributes.get("name")) if self.kind() is Kind.AGENT else None

    def tool(self) -> str | None:
        return text(self.attributes.get("name"))


class LogfireClient(InputOutputDialect):
    """Of OpenAI's and Anthropic's clients, from before it used the GenAI conventions for content."""

    dialect = "logfire"
    scope = "logfire."
    markers = ("request_data",)
    input_keys = ("request_data",)
    output_keys = ("response_data",)

    def kind(self) -> Kind:
        if "gen_ai.operation.name" in self.attributes:
            return super().kind()
        return Kind.MODEL if nested_field(self.attributes["request_data"], "messages") else Kind.ASIDE
