"""Tool definitions in any provider's form."""

import re

from collector.messages.values import first, mapping, parse_json_or_keep, sequence, text
from schemas.jsontext import Json, limit_depth
from schemas.trajectory import ToolDefinition

_NAME = re.compile(r"[\w.-]{1,128}")
_PARAMETERS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema", "parametersJsonSchema")
_WRAPPERS = ("function", "toolSpec", "data", "custom")
_GROUPS = ("function_declarations", "functionDeclarations")


def read_definitions(source: Json) -> list[ToolDefinition]:
    """`source` is a list, or its JSON text. Each entry may be JSON text too, or a bare name."""
    listed = [
        parse_json_or_keep(entry)
        for entry in (source if type(source) is tuple else sequence(parse_json_or_keep(source)))
    ]
    entries = [{"name": entry} if type(entry) is str and _NAME.fullmatch(entry) else mapping(entry) for entry in listed]
    entries = [mapping(member) for entry in entries for member in sequence(first(entry, _GROUPS)) or [entry]]
    return [definition for entry in entries if (definition := _definition(entry))]


def _definition(entry: dict[str, Json]) -> ToolDefinition | None:
    entry = next((entry[key] for key in _WRAPPERS if type(entry.get(key)) is dict), entry)
    name = text(entry.get("name"))
    if name is None:
        return None
    parameters = mapping(parse_json_or_keep(first(entry, _PARAMETERS)))
    if parameters.keys() == {"json"}:  # Bedrock
        parameters = mapping(parameters["json"])
    if parameters.get("type") == "OBJECT":
        parameters = _lower_types(limit_depth(parameters))
    return ToolDefinition(
        name=name,
        description=text(entry.get("description")),
        parameters=mapping(limit_depth(parameters)) or None,
        annotations=mapping(limit_depth(entry.get("annotations"))) or None,
    )


def _lower_types(schema: Json) -> Json:
    """Gemini writes JSON Schema's types in capitals, and unset keywords as null."""
    if type(schema) is list:
        return [_lower_types(item) for item in schema]
    if type(schema) is not dict:
        return schema
    return {
        key: value.lower() if key == "type" and type(value) is str else _lower_types(value)
        for key, value in schema.items()
        if value is not None
    }
