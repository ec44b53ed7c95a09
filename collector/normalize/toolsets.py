"""The tools that a run was offered. Every call sends the same definitions again, so each text is parsed once."""

from functools import lru_cache

from collector.messages.definitions import read_definitions
from collector.normalize.calls import ModelCall
from collector.normalize.tree import SpanNode
from schemas.jsontext import Json, dumps
from schemas.trajectory import ToolDefinition

_KEPT = 128
_MAX_KEPT_CHARS = 500_000


class Toolsets:
    def __init__(self) -> None:
        self._kept = lru_cache(maxsize=_KEPT)(_read)

    def offered(self, calls: list[ModelCall], around: list[SpanNode], used: set[str]) -> list[ToolDefinition] | None:
        """The first call's tools, and the later calls' too if the run used others, as after a hand-over."""
        tools: list[ToolDefinition] = []
        names: frozenset[str] = frozenset()
        for node in (node for nodes in (*(call.nodes for call in calls), around) for node in nodes):
            found, found_names = self._parsed(node.facts.definitions())
            if not found_names <= names:
                tools = tools + [tool for tool in found if tool.name not in names] if tools else found
                names = names | found_names if names else found_names
                if used <= names:
                    break
        return tools or None

    def _parsed(self, source: Json) -> tuple[list[ToolDefinition], frozenset[str]]:
        if not source:
            return [], frozenset()
        if type(source) is not str and type(source) is not tuple:
            source = dumps(source)
        size = len(source) if type(source) is str else sum(map(len, source))
        return self._kept(source) if size <= _MAX_KEPT_CHARS else _read(source)


def _read(source: str | tuple[str, ...]) -> tuple[list[ToolDefinition], frozenset[str]]:
    tools = read_definitions(source)
    return tools, frozenset(tool.name for tool in tools)
