"""JSON from the wire, read so that it can always be stored and written back as strict JSON."""

import json
import re
from typing import Any, TypeAlias

from pydantic_core import from_json, to_json

Json: TypeAlias = Any

# Limits on nesting. Each lower one leaves room for the records that its values are stored in.
MAX_DEPTH = 200  # any JSON text: pydantic-core's parser goes no deeper
MAX_FILE_DEPTH = 100  # a scenario or label file, whose values end up inside results
MAX_NESTING = 64  # a value in a trajectory or a vote, which may end up in such a file; a deeper one is kept as text

JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")

_CONTAINERS = frozenset({dict, list})


def loads(text: str | bytes) -> Json:
    """Parse JSON, with half an emoji read as U+FFFD. Raises ValueError if it is malformed or nested too deep."""
    try:
        return from_json(text)
    except (ValueError, TypeError) as error:
        if "recursion limit" in str(error):
            raise ValueError(f"nested deeper than {MAX_DEPTH} levels") from None
    # The fast parser refuses lone surrogates; the standard one keeps them, so they can be replaced.
    try:
        return from_json(_LONE_SURROGATE.sub("\ufffd", json.dumps(json.loads(text), ensure_ascii=False)))
    except RecursionError:
        raise ValueError(f"nested deeper than {MAX_DEPTH} levels") from None


def dumps(value: Json) -> str:
    """Strict, compact JSON for models and plain values. NaN and the infinities become null."""
    return to_json(value, inf_nan_mode="null").decode()


def limit_depth(value: Json) -> Json:
    """The value, or its JSON text if it is nested too deep."""
    if type(value) is dict and _CONTAINERS.isdisjoint(map(type, value.values())):
        return value
    level = [value]
    for _ in range(MAX_NESTING):
        below: list[Json] = []
        for item in level:
            if type(item) is dict:
                below += item.values()
            elif type(item) is list:
                below += item
        level = [item for item in below if type(item) is dict or type(item) is list]
        if not level:
            return value
    return dumps(value)
