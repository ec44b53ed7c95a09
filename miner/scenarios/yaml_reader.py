"""Reads YAML and JSON that people type.

Plain values follow YAML 1.2, so `no`, `12:30` and `2026-01-02` are text. So is a number with a leading zero.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TypeVar

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from collector.common.text import suggest_spelling
from schemas.errors import FailmineError, TooLargeError
from schemas.jsontext import JSON_STRING, MAX_FILE_DEPTH, Json, loads

MAX_FILE_BYTES = 32 * 2**20
MAX_VALUES = 2_000_000  # in a file, with its aliases expanded

_TOO_DEEP = f"nested deeper than the limit of {MAX_FILE_DEPTH} levels"
_ADVICE = "Indent with plain spaces, and put quotes around text with a colon or a symbol. JSON has no comments."
_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS: dict[str, Json] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(r"-?(?:(0|[1-9][0-9]{0,99})(\.[0-9]*)?|(\.[0-9]+))([eE][-+]?[0-9]{1,3})?")
_STANDARD_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null", "seq", "map")}
_TEXT_TAGS = {"!", "tag:yaml.org,2002:str", "tag:yaml.org,2002:timestamp"}
# JSON allows these in a string. YAML refuses them, or takes them for line ends.
_JSON_ONLY = re.compile("[\x7f-\x9f\u2028\u2029\ufffe\uffff]")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")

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
                problem = "unknown field; " + suggest_spelling(str(error["loc"][-1]), allowed)
            elif not path and isinstance(self.children, dict) and problem.partition(":")[0] in self.children:
                node = self.children[problem.partition(":")[0]]
            elif error["type"] == "string_pattern_mismatch":
                problem = "must not be blank"
            else:
                problem += _hint(error, node)
            lines.append(f"{node.where}: {'.'.join(path) + ': ' if path else ''}{problem}")
        more = len(errors) - MOST_ERRORS
        return "\n".join(lines) + (f"\nand {more} more" if more > 0 else "")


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


def read_text(path: Path) -> str:
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise TooLargeError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB. Split it into smaller files.")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise FailmineError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_document(path: Path) -> Node:
    return parse_document(read_text(path), str(path))


def parse_document(text: str, name: str) -> Node:
    """The one document in `text`. `name` is what errors call it."""
    documents = parse_documents(text, name)
    if not documents:
        raise FailmineError(f"{name} is empty")
    if len(documents) > 1:
        raise FailmineError(f"{documents[1].where}: a second document starts here; the file should hold one")
    return documents[0]


def parse_documents(text: str, name: str) -> list[Node]:
    """Every document in `text` that is not empty."""
    try:
        return [node for node in _Builder(name).documents(_json_as_yaml(text)) if node.value is not None]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        if "nesting depth" in str(error.problem):  # the parser looks ahead, and can meet its own limit first
            raise TooLargeError(f"{name}:{line}: {_TOO_DEEP}") from None
        began = f" ({error.context}, line {error.context_mark.line + 1})" if error.context_mark else ""
        raise FailmineError(f"{name}:{line}: not valid YAML or JSON: {error.problem}{began}. {_ADVICE}") from None
    except yaml.YAMLError as error:
        cause = str(error).splitlines()[0]
        raise FailmineError(f"{name}: {cause}. Save it as UTF-8, or write the character as an escape.") from None


def _json_as_yaml(text: str) -> str:
    """JSON is YAML but for a few characters, and for an emoji spelt as two escapes. Lines stay where they were."""
    if not text.lstrip().startswith(("[", "{")) or not (_SURROGATE_ESCAPE.search(text) or _JSON_ONLY.search(text)):
        return text
    try:
        loads(text)
    except ValueError:
        return text
    plain = JSON_STRING.sub(lambda found: json.dumps(loads(found[0]), ensure_ascii=False).rjust(len(found[0])), text)
    return _JSON_ONLY.sub(lambda found: f"\\u{ord(found[0]):04x}", plain)


def _plain(text: str) -> Json:
    if text in _WORDS:
        return _WORDS[text]
    number = _NUMBER.fullmatch(text)
    if not number:
        return text
    if number.lastindex == 1:
        return int(text)
    return float(text) if abs(float(text)) != float("inf") else text


class _Builder:
    """Builds nodes from the parser's events, so that limits apply before anything is expanded.

    PyYAML's composer is slower, forgets where an alias stood, and refuses an anchor that is defined again.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.anchors: dict[str | None, tuple[Node, int]] = {}  # each with the characters in it
        self.values = 0
        self.characters = 0

    def documents(self, text: str) -> Iterator[Node]:
        self.events = yaml.parse(text, Loader=_PARSER)
        for event in self.events:
            if isinstance(event, yaml.NodeEvent):
                top = self._node(event, 0)
                yield _expanded(top) if self.anchors else top

    def _node(self, event: Json, depth: int) -> Node:
        node = Node(self.name, event.start_mark.line + 1, event.start_mark.index, event.end_mark.index)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, node, depth)
        if event.tag and event.tag not in _STANDARD_TAGS and event.tag not in _TEXT_TAGS:
            raise FailmineError(f"{node.where}: the tag {event.tag} is not supported. Put quotes around text.")
        self._count(node, depth)
        before = self.characters
        if isinstance(event, yaml.ScalarEvent):
            self.characters += len(event.value)
            node.typed = event.value
            node.value = event.value if event.style or event.tag in _TEXT_TAGS else _plain(event.value)
        else:
            node.flow = bool(event.flow_style)
            read_children = self._items if isinstance(event, yaml.SequenceStartEvent) else self._pairs
            children = read_children(node, depth)
            node.size += sum(child.size for child in children)
            node.height = 1 + max((child.height for child in children), default=0)
        if event.anchor:
            self.anchors[event.anchor] = node, self.characters - before
        return node

    def _count(self, node: Node, depth: int) -> None:
        self.values += node.size
        if depth + node.height > MAX_FILE_DEPTH:
            raise TooLargeError(f"{node.where}: {_TOO_DEEP}")
        if self.values > MAX_VALUES or self.characters > MAX_FILE_BYTES:
            limits = f"{MAX_VALUES:,} values or {MAX_FILE_BYTES >> 20} MiB"
            raise TooLargeError(f"{node.where}: over the limit of {limits}, with aliases expanded. Split the file.")

    def _alias(self, event: yaml.AliasEvent, place: Node, depth: int) -> Node:
        if event.anchor not in self.anchors:
            raise FailmineError(f"{place.where}: *{event.anchor} names nothing above it. Put quotes around text.")
        target, characters = self.anchors[event.anchor]
        alias = replace(target, line=place.line, start=place.start, end=place.end)
        self.characters += characters
        self._count(alias, depth)
        return alias

    def _items(self, node: Node, depth: int) -> list[Node]:
        items = []
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            items.append(self._node(event, depth + 1))
        node.children, node.value = items, [item.value for item in items]
        return items

    def _pairs(self, node: Node, depth: int) -> list[Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            key, child = self._node(event, depth + 1), self._node(next(self.events), depth + 1)
            if key.typed is None:
                raise FailmineError(f"{key.where}: a key must be text. Put quotes around text that has braces.")
            if key.typed in own:
                first = own[key.typed].line
                raise FailmineError(f"{key.where}: `{key.typed[:40]}` is given twice; first on line {first}")
            if key.typed == "<<" and not getattr(event, "style", None):
                merged = {**_merged(child), **merged}
            else:
                child.line, own[key.typed] = key.line, child
        node.children = {**merged, **own}
        node.value = {key: child.value for key, child in node.children.items()}
        return list(node.children.values())


def _expanded(node: Node) -> Node:
    """Each use of an alias gets values of its own, since `Node.validate` may coerce one and not another."""
    if isinstance(node.children, dict):
        pairs = {key: _expanded(child) for key, child in node.children.items()}
        return replace(node, children=pairs, value={key: child.value for key, child in pairs.items()})
    if node.children is not None:
        items = [_expanded(child) for child in node.children]
        return replace(node, children=items, value=[item.value for item in items])
    return node


def _merged(node: Node) -> dict[str, Node]:
    merged: dict[str, Node] = {}
    for source in reversed(node.children) if isinstance(node.children, list) else [node]:
        if not isinstance(source.children, dict):
            raise FailmineError(f"{source.where}: `<<` takes a mapping, or a list of them")
        merged.update(source.children)
    return merged
