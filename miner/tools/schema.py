"""Whether arguments fit a tool's JSON Schema.

Schemas and arguments both come from traffic, so the work is bounded, and what cannot be told counts as fitting.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeAlias

from miner.tools.plain_schema import plainly_fits
from schemas.jsontext import Json, dumps, loads
from schemas.scenario import compile_pattern

if TYPE_CHECKING:
    from jsonschema import ValidationError
    from pydantic_core import SchemaValidator

Errors: TypeAlias = "Iterable[ValidationError]"
Keyword: TypeAlias = Callable[[Any, Json, Json, Json], Errors]  # the validator, its value, the instance, the schema

MAX_SECONDS = 2  # of CPU time, for a check whose steps are few but slow
MAX_DEPTH = 64  # of references and choices within each other
MAX_UNEVALUATED = 2000  # items or properties: the library's search among them is quadratic

# Keywords that follow a reference, and those that can fail because a part of them passed.
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_CHOICES = ("not", "oneOf", "if", "contains", "disallow", "unevaluatedItems", "unevaluatedProperties")
# What the linear engine reads otherwise than JSON Schema does: `\<`, and sets within or between sets.
_AMBIGUOUS = compile_pattern(r"\\[<>]|(^|[^\\])\[([^\]\\]|\\.)*(&&|~~|--|\[)")


class _TooCostlyError(Exception):
    pass


@dataclass
class _CheckState:
    steps_left: int
    has_pattern_properties: bool
    deadline: float = field(default_factory=lambda: time.thread_time() + MAX_SECONDS)
    depth: int = 0
    unknowns: int = 0  # how often a part was passed because it could not be told

    def step(self) -> None:
        self.steps_left -= 1
        if self.steps_left < 0 or time.thread_time() > self.deadline:
            raise _TooCostlyError


_check: ContextVar[_CheckState] = ContextVar("check")


def is_checkable(schema: Json) -> bool:
    return _validator(dumps(schema)) is not None


def find_violation(schema: Json, args: Json) -> str | None:
    """The first way in which the arguments break the schema. None also if the schema is not a valid one."""
    if _plainly_fits(schema, args):
        return None
    text = dumps(schema)
    validator = _validator(text)
    error = _first_error(validator, args, text) if validator else None
    return f"{'.'.join(map(str, error.absolute_path)) or 'arguments'}: {error.message[:200]}" if error else None


def _plainly_fits(schema: Json, args: Json) -> bool:
    try:
        return plainly_fits(schema, args)
    except (TypeError, AttributeError, RecursionError):  # it is no valid schema, which the full check finds
        return False


def _first_error(validator: Any, instance: Json, schema_text: str = "") -> ValidationError | None:
    steps = 1000 + 10 * len(dumps(instance)) + len(schema_text)
    token = _check.set(_CheckState(steps, '"patternProperties"' in schema_text))
    try:
        return next(validator.iter_errors(instance), None)
    except Exception:  # noqa: BLE001 - too costly, or a reference led to what is no schema: not the agent's fault
        return None
    finally:
        _check.reset(token)


@lru_cache(maxsize=1024)
def _validator(schema_text: str) -> Any:
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    try:
        schema = loads(schema_text)
        if not isinstance(schema, dict) or not isinstance(schema.get("$schema", ""), str):
            return None
        draft = _bounded(validators.validator_for(schema, default=Draft202012Validator))
    except ValueError:
        return None
    # With an empty registry, a `$ref` is never fetched. With no format checker, no pattern is given to `re`.
    offline = partial(draft, registry=Registry())
    return None if _first_error(offline(draft.META_SCHEMA), schema) else offline(schema)


@cache
def _bounded(draft: Any) -> Any:
    """A draft's validator class, with no keyword that backtracks or is quadratic, and with every descent counted."""
    from jsonschema import validators

    stock = draft.VALIDATORS
    keywords = {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": partial(_additional_properties, stock["additionalProperties"]),
        "uniqueItems": _unique_items,
        **{name: partial(_guarded, name, stock[name]) for name in (*_REFERENCES, *_CHOICES) if name in stock},
    }
    bounded = validators.extend(draft, keywords)  # type: ignore[no-untyped-call]
    stock_evolve = bounded.evolve

    def evolve(self: Any, **changes: Any) -> Any:
        _check.get().step()
        schema = changes.get("schema", self.schema)
        if isinstance(schema, dict) and "$schema" in schema:  # it would switch back to a stock class
            changes["schema"] = {key: value for key, value in schema.items() if key != "$schema"}
        return stock_evolve(self, **changes)

    bounded.evolve = evolve
    return bounded


def _guarded(name: str, stock: Keyword, validator: Any, value: Json, instance: Json, schema: Json) -> Errors:
    """The keyword's first error, unless that rests on something unknown."""
    from referencing.exceptions import Unresolvable

    check = _check.get()
    if check.depth >= MAX_DEPTH or (name.startswith("unevaluated") and _is_costly_to_evaluate(instance)):
        check.unknowns += 1
        return []
    unknowns = check.unknowns
    check.depth += 1
    try:
        errors = list(islice(stock(validator, value, instance, schema) or (), 1))
    except Unresolvable:
        check.unknowns += 1
        return []
    finally:
        check.depth -= 1
    return [] if name in _CHOICES and check.unknowns > unknowns else errors


def _is_costly_to_evaluate(instance: Json) -> bool:
    """The library matches `patternProperties` with `re` when it looks for unevaluated properties."""
    if isinstance(instance, dict) and _check.get().has_pattern_properties:
        return True
    return isinstance(instance, dict | list) and len(instance) > MAX_UNEVALUATED


@lru_cache(maxsize=128)
def _compiled(pattern: str) -> SchemaValidator | None:
    try:
        return None if _AMBIGUOUS.isinstance_python(pattern) else compile_pattern(pattern)
    except ValueError:  # such as one with a look-ahead
        return None


def _matches(pattern: str, text: str) -> bool | None:
    check = _check.get()
    check.step()
    if compiled := _compiled(pattern):
        return compiled.isinstance_python(text)
    check.unknowns += 1
    return None


def _error(message: str) -> ValidationError:
    from jsonschema import ValidationError

    return ValidationError(message)


def _pattern(validator: Any, pattern: str, instance: Json, schema: Json) -> Iterator[ValidationError]:
    if isinstance(instance, str) and _matches(pattern, instance) is False:
        yield _error(f"{instance!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, patterns: Json, instance: Json, schema: Json) -> Iterator[ValidationError]:
    if isinstance(instance, dict):
        for pattern, subschema in patterns.items():
            for key, item in instance.items():
                if _matches(pattern, key):
                    yield from validator.descend(item, subschema, path=key, schema_path=pattern)


def _additional_properties(stock: Keyword, validator: Any, allowed: Json, instance: Json, schema: Json) -> Errors:
    if isinstance(instance, dict) and (patterns := schema.get("patternProperties")):
        instance = {key: item for key, item in instance.items() if all(_matches(it, key) is False for it in patterns)}
    return stock(validator, allowed, instance, {"properties": schema.get("properties", {})})


def _unique_items(validator: Any, unique: bool, instance: Json, schema: Json) -> Iterator[ValidationError]:
    if unique and isinstance(instance, list) and len(set(map(_hashable, instance))) < len(instance):
        yield _error(f"{instance!r} has non-unique elements")


def _hashable(value: Json) -> Hashable:
    """Equal where JSON Schema says so: 1 is 1.0, and is not true."""
    if isinstance(value, dict):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(_hashable, value))
    return (bool, value) if isinstance(value, bool) else value
