"""OpenLIT: the GenAI conventions, with keys of its own on tool spans."""

from collector.dialects.genai import GenAI
from collector.messages.payloads import Result, tool_result
from collector.messages.values import first, parse_literal
from schemas.jsontext import Json


class OpenLIT(GenAI):
    dialect = "openlit"
    scope = "openlit"

    def arguments(self) -> Json:
        stated = first(self.attributes, ("gen_ai.tool.args", "gen_ai.tool.input"))
        return super().arguments() if stated is None else parse_literal(stated)

    def result(self) -> Result | None:
        return super().result() or tool_result(self.attributes.get("gen_ai.tool.output"))
