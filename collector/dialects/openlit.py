"""OpenLIT: the GenAI conventions, with keys of its own on tool spans."""

from collector.dialects.genai import GenAI
from collector.messages.payloads import ToolOutput, read_tool_result
from collector.messages.values import first, parse_literal
from schemas.jsontext import Json


class OpenLIT(GenAI):
    dialect = "openlit"
    scope = "openlit"

    def arguments(self) -> Json:
        stated = first(self.attributes, ("gen_ai.tool.args", "gen_ai.tool.input"))
        return super().arguments() if stated is None else parse_literal(stated)

    def result(self) -> ToolOutput | None:
        return super().result() or read_tool_result(self.attributes.get("gen_ai.tool.output"))
