"""LangChain's messages, which it serializes in three ways."""

from collector.messages.values import mapping, sequence
from schemas.jsontext import Json

_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool", "function": "tool"}


def as_chat_message(item: dict[str, Json]) -> dict[str, Json] | None:
    """The message with a `role` beside its fields, as in OpenAI's form. None if it is not one of LangChain's."""
    if "lc" in item:
        kind, fields = (sequence(item.get("id")) or [None])[-1], mapping(item.get("kwargs"))
    else:
        kind, fields = item.get("type"), mapping(item.get("data")) or item
    if type(kind) is not str or ("content" not in fields and "lc" not in item):
        return None
    role = _ROLES.get(kind.removesuffix("Chunk").removesuffix("Message").lower()) or fields.get("role")
    if role is None:
        return None
    # A call whose arguments did not parse was still asked for.
    calls = sequence(fields.get("tool_calls")) + sequence(fields.get("invalid_tool_calls"))
    calls = calls or sequence(mapping(fields.get("additional_kwargs")).get("tool_calls"))
    return {**fields, "role": role, "tool_calls": calls, "id": None}


def first_generation(result: dict[str, Json]) -> Json:
    """The message in an LLMResult."""
    generation = result.get("generations")
    while type(generation) is list and generation:
        generation = generation[0]
    generation = mapping(generation)
    generation = mapping(generation.get("kwargs")) or generation
    return generation.get("message") or generation.get("text")
