"""Which arguments are free text, which no two runs word alike."""

import re

from collector.common.text import name_parts
from schemas.jsontext import Json
from schemas.trajectory import ToolDefinition

PHRASE_WORDS = 6  # a longer value is prose, unless its name says otherwise

_PROSE_NAMES = """body comment comments content description details explanation justification memo message note notes
    query question rationale reason reasoning remarks subject summary text thought"""
# However long these are, a changed word changes what they mean.
_EXACT_NAMES = "address cmd code command expression id name path pattern script sql street url"
_IS_PROSE = dict.fromkeys(_PROSE_NAMES.split(), True) | dict.fromkeys(_EXACT_NAMES.split(), False)
# A `query` may be a program, whose every word counts.
_QUERY_LANGUAGE = re.compile(
    r"\s*((SELECT|INSERT|UPDATE|DELETE|WITH|CREATE|DROP|ALTER|MATCH)\s|(query|mutation)\b[^{]{0,200}\{|\{|(?i:"
    r"select\s.{0,500}\sfrom\s|insert\s+into\s|update\s+\S+\s+set\s|delete\s+from\s|with\s+\w+\s+as\s*\())",
    re.DOTALL,
)
_CONSTRAINTS = ("enum", "const", "pattern", "format")


def free_text_keys(args: Json, tool: ToolDefinition | None = None) -> set[str]:
    """The names of a call's arguments that hold prose, such as a reason, a subject or a body."""
    if not isinstance(args, dict):
        return set()
    schemas = tool.argument_schemas if tool else {}
    return {key for key, value in args.items() if _is_free_text(key, value, schemas.get(key))}


def _is_free_text(key: str, value: Json, schema: Json) -> bool:
    if not isinstance(value, str) or (isinstance(schema, dict) and any(each in schema for each in _CONSTRAINTS)):
        return False
    if "query" in name_parts(key) and _QUERY_LANGUAGE.match(value[:1000]):
        return False
    by_name = next((_IS_PROSE[part] for part in reversed(name_parts(key)) if part in _IS_PROSE), None)
    return len(value.split(None, PHRASE_WORDS)) > PHRASE_WORDS if by_name is None else by_name
