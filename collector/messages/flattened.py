"""Lists that were flattened into attributes, such as `llm.input_messages.0.message.role`."""

import re
from functools import lru_cache

from collector.otlp.records import Attributes
from schemas.jsontext import Json

_MAX_KEY_CHARS = 200
# An index, then a field, or a field of an entry in an inner list. Only a field's last word tells it from the others.
_KEY = re.compile(r"([0-9]{1,9})\.(?:message\.)?(?:(\w+)\.([0-9]{1,9})\.)?([\w.]+)")
_INNER_LISTS = ("tool_calls", "contents")


def unflatten(attributes: Attributes, prefix: str) -> list[dict[str, Json]]:
    """The entries under `prefix`, in numeric order. Limits on attributes leave gaps, which are closed."""
    entries: dict[int, dict[str, Json]] = {}
    inner: dict[tuple[int, str, int], dict[str, Json]] = {}
    for key in attributes:
        if prefix in key and len(key) <= _MAX_KEY_CHARS and (place := _place(key, prefix)):
            index, within, field = place
            if index not in entries:
                entries[index] = {}
            (inner.setdefault(within, {}) if within else entries[index])[field] = attributes[key]
    if inner:
        for within in sorted(inner):
            entries[within[0]].setdefault(within[1], []).append(inner[within])
    return [entries[index] for index in sorted(entries)] if len(entries) > 1 else list(entries.values())


def entry_keys(attributes: Attributes, prefix: str) -> list[tuple[str, ...]]:
    """The keys of each entry under `prefix`, in numeric order."""
    entries: dict[int, list[str]] = {}
    for key in attributes:
        if prefix in key and len(key) <= _MAX_KEY_CHARS and (place := _place(key, prefix)):
            entries.setdefault(place[0], []).append(key)
    return [tuple(entries[index]) for index in sorted(entries)]


@lru_cache(maxsize=8192)
def _place(key: str, prefix: str) -> tuple[int, tuple[int, str, int] | None, str] | None:
    match = _KEY.fullmatch(key, len(prefix)) if key.startswith(prefix) else None
    if match is None:
        return None
    index, inner_list, position, path = match.groups()
    field = path.rpartition(".")[2]
    if inner_list:
        return (int(index), (int(index), inner_list, int(position)), field) if inner_list in _INNER_LISTS else None
    if path.startswith("function_call"):  # OpenAI's single call, from before it had lists of them
        return int(index), (int(index), "tool_calls", 0), "arguments" if "arguments" in path else "name"
    return None if field in _INNER_LISTS else (int(index), None, field)
