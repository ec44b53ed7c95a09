"""The Model Context Protocol. Client and server each send a span for a call, beside the framework's own."""

from collector.dialects.base import Kind
from collector.dialects.genai import GenAI
from collector.messages.values import text

_CALL = "tools/call"


class Mcp(GenAI):
    dialect = "mcp"
    markers = ("mcp.method.name",)
    is_transport = True

    def kind(self) -> Kind:
        return Kind.TOOL if self.attributes["mcp.method.name"] == _CALL else Kind.OTHER

    def tool(self) -> str | None:
        return text(self.attributes.get("gen_ai.tool.name")) or self.span.proto.name.rpartition(_CALL)[2].strip()
