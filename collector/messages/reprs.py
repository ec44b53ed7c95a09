"""Objects that an instrumentation wrote with Python's `repr`, such as `Call(name='get', input={'n': 1})`."""

import ast
import json
import re

from collector.messages.values import python_expression
from schemas.jsontext import Json, loads

_OPAQUE_FIELD = re.compile(r"=<[^<>'\"]{1,200}>(?=[,)])")
_QUOTED_OR_GAP = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?)|(?<!,) (?=\w+=)""")


def parse_repr(source: str) -> dict[str, Json] | None:
    """The object as a dictionary of its named fields, at every depth. None if the text is no such repr."""
    expression = python_expression(source) or python_expression(_OPAQUE_FIELD.sub("=None", source))
    if not isinstance(expression, ast.Call):
        return None
    try:
        fields: dict[str, Json] = loads(json.dumps(_value(expression)))
    except (ValueError, TypeError, OverflowError, RecursionError):
        return None
    return fields


def parse_model_repr(source: str) -> dict[str, Json] | None:
    """As `revived`, for a pydantic model that was passed to `str`, which leaves out its class and the commas."""
    return parse_repr(f"Model({_QUOTED_OR_GAP.sub(lambda found: found[1] or ', ', source)})")


def _value(node: ast.expr) -> Json:
    if isinstance(node, ast.Call):
        return {field.arg: _value(field.value) for field in node.keywords}
    if isinstance(node, ast.List | ast.Tuple):
        return [_value(item) for item in node.elts]
    return ast.literal_eval(node)
