"""Strands Agents: GenAI span events. On a tool's span, the tool message holds the arguments."""

from collector.dialects.genai import GenAI
from collector.messages.events import CHOICE
from collector.messages.payloads import ToolOutput, read_tool_result
from collector.messages.values import parse_literal, text
from schemas.jsontext import Json


class Strands(GenAI):
    dialect = "strands"
    scope = "strands"

    def flags_error(self) -> bool:
        return self.attributes.get("gen_ai.tool.status") == "error" or super().flags_error()

    def instructions(self) -> str | None:
        return super().instructions() or text(self.attributes.get("system_prompt"))

    def definitions(self) -> Json:
        return super().definitions() or self.attributes.get("gen_ai.agent.tools")

    def arguments(self) -> Json:
        stated = self._field("gen_ai.tool.message", "content")
        return super().arguments() if stated is None else parse_literal(stated)

    def result(self) -> ToolOutput | None:
        return super().result() or read_tool_result(self._field(CHOICE, "message"))

    def _field(self, event: str, key: str) -> Json:
        return next((body.get(key) for name, body in self.records if name == event), None)
