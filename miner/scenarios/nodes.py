"""A value from a file that remembers its line, so that a mistake in it can be pointed at."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from schemas.errors import FailmineError
from schemas.jsontext import Json

M = TypeVar("M", bound=BaseModel)

MOST_ERRORS = 5


@dataclass(slots=True)
class Node:
    file: str
    line: int  # from one; for a value in a mapping, the line of its key
    start: int  # offsets in the file's text
    end: int
    value: Json = None
    typed: str | None = None  # a scalar as it was spelt
    children: dict[str, Node] | list[Node] | None = None
    flow: bool = False  # written between braces or brackets
    size: int = 1  # values inside, with aliases expanded
    height: int = 0

    @property
    def where(self) -> str:
        return f"{self.file}:{self.line}"

    def validate(self, model: type[M]) -> M:
        """The value as a model. Where text is wanted, `4521` and `54.10` are read as they were typed."""
        while True:
            try:
                return model.model_validate(self.value, extra="forbid")
            except ValidationError as invalid:
                errors = invalid.errors(include_url=False)
                if not sum(self._coerce(error) for error in errors):
                    raise FailmineError(self._explain(errors, model)) from None

    def _nodes_along(self, location: Sequence[str | int]) -> list[tuple[str | int, Node]]:
        """The nodes along an error's location. Parts that name no node, such as a union's tags, are passed over."""
        trail: list[tuple[str | int, Node]] = [("", self)]
        for part in location:
            children = trail[-1][1].children
            if isinstance(children, dict) and part in children:
                trail.append((part, children[str(part)]))
            elif isinstance(children, list) and isinstance(part, int) and part < len(children):
                trail.append((part, children[part]))
        return trail

    def _coerce(self, error: ErrorDetails) -> bool:
        """Read a value as it was meant where that is beyond doubt. Returns whether anything changed."""
        *above, (key, node) = self._nodes_along(error["loc"])
        if not above or node.typed is None or error["type"] in ("missing", "extra_forbidden"):
            return False
        parent = above[-1][1].value
        if isinstance(parent, dict) and key not in parent:
            return False
        word = node.typed.strip().lower()
        if node.value is None and isinstance(parent, dict):
            del parent[key]  # a field left empty is absent
        elif error["type"] == "string_type" and node.value is not None and parent[key] != node.typed:
            parent[key] = node.typed
        elif error["type"] == "literal_error" and repr(word) in error["ctx"]["expected"] and parent[key] != word:
            parent[key] = word  # `suite: Regression`
        else:
            return False
        return True

    def _explain(self, errors: list[ErrorDetails], model: type[BaseModel]) -> str:
        lines = []
        for error in errors[:MOST_ERRORS]:
            trail = self._nodes_along(error["loc"])
            path = [str(key) for key, _ in trail[1:]]
            node, problem = trail[-1][1], error["msg"].removeprefix("Value error, ")
            if error["type"] == "missing":
                problem = f"`{error['loc'][-1]}` is missing"
            elif error["type"] == "extra_forbidden":
                allowed = _fields_at(model, [key for key, _ in trail[1:-1]])
                problem = "unknown field; " + suggestion(str(error["loc"][-1]), allowed)
            elif not path and isinstance(self.children, dict) and problem.partition(":")[0] in self.children:
                node = self.children[problem.partition(":")[0]]
            elif error["type"] == "string_pattern_mismatch":
                problem = "must not be blank"
            else:
                problem += _hint(error, node)
            lines.append(f"{node.where}: {'.'.join(path) + ': ' if path else ''}{problem}")
        more = len(errors) - MOST_ERRORS
        return "\n".join(lines) + (f"\nand {more} more" if more > 0 else "")


def suggestion(word: str, known: Sequence[str]) -> str:
    """The advice for a word that is not among the known ones."""
    close = get_close_matches(word.lower(), known, n=1)
    return f"did you mean `{close[0]}`?" if close else "check its spelling"


def _fields_at(model: type[BaseModel], path: Sequence[str | int]) -> list[str]:
    """The fields that are allowed in the mapping at `path`."""
    root = _schema(model)

    def forms(schema: Json) -> list[Json]:
        if not isinstance(schema, dict):
            return []
        schema = root["$defs"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
        return [schema, *(form for each in schema.get("anyOf", schema.get("oneOf", ())) for form in forms(each))]

    level = forms(root)
    for key in path:
        below = (f.get("properties", {}).get(key) or f.get("items") or f.get("additionalProperties") for f in level)
        level = [form for schema in below for form in forms(schema)]
    return [name for form in level for name in form.get("properties", ())]


@cache
def _schema(model: type[BaseModel]) -> Json:
    return model.model_json_schema()


def _hint(error: ErrorDetails, node: Node) -> str:
    if error["type"] == "list_type" and node.typed:
        return f"; write [{node.typed[:40]}]"
    if error["type"] == "string_type" and isinstance(node.children, dict):
        return "; text with a colon or braces needs quotes"
    return f", not {node.typed[:40]!r}" if node.typed and error["type"] != "value_error" else ""
