"""The parts of a scenario that say how a trial is checked."""

from pathlib import Path
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import (
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    StringConstraints,
    Tag,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import SchemaError, SchemaValidator, core_schema

from schemas.jsontext import Json
from schemas.trajectory import ToolDefinition

ArgsMatch: TypeAlias = Literal["exact", "ignore", "subset", "superset"]
ListOrder: TypeAlias = Literal["keep", "ignore"]
Comparison: TypeAlias = Literal["case_insensitive", "contains", "number", "pattern", "present"]
Recovery: TypeAlias = Literal["retried", "escalated", "looped", "gave_up"]
Name: TypeAlias = Annotated[str, StringConstraints(pattern=r"\S", strip_whitespace=True)]
Pattern: TypeAlias = Annotated[str, StringConstraints(pattern=r"\S")]
Count: TypeAlias = Annotated[int, Field(ge=0)]
Amount: TypeAlias = Annotated[float, Field(ge=0)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)


def _shape(value: object) -> str:
    return "(list)" if isinstance(value, list) else "(mapping)" if isinstance(value, dict | Strict) else "(text)"


# Choosing by shape gives one error for a mistake, not one for each alternative.
BY_SHAPE = Discriminator(_shape, custom_error_type="shape", custom_error_message="expected a name or a mapping")


def compile_pattern(pattern: str) -> SchemaValidator:
    """A regular expression for pydantic-core's engine, which takes linear time whatever an agent writes."""
    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern))
    except SchemaError as error:
        cause = str(error).splitlines()[-1].strip().removeprefix("error: ")
        raise ValueError(f"{pattern!r} is not a usable regular expression: {cause}") from None


class ArgsRule(Strict):
    """How one tool's arguments are compared. A path is dotted, and passes through lists: `items.sku`."""

    match: ArgsMatch | None = None
    """Replaces the scenario's `args_match`."""
    list_order: ListOrder | None = None
    """Replaces the scenario's `list_order`."""
    only: list[Name] = Field(default_factory=list)
    """Compare these paths and no others."""
    ignore: list[Name] = Field(default_factory=list)
    """Leave these paths out."""
    compare: dict[Name, Comparison] = Field(default_factory=dict)
    """A looser comparison for each of these paths."""


class Invariant(Strict):
    """A rule that holds on every path through a task."""

    name: str | None = None
    """Shown when the rule is broken."""
    tool: Name | None = None
    """The tool that the rule is about. Without it, the rule is about every call."""
    args: dict[str, Json] | None = None
    """The rule is only about calls with these values, by dotted path."""
    compare: dict[Name, Comparison] = Field(default_factory=dict)
    """A looser comparison for each of these paths of `args`."""
    forbidden: bool = False
    """The tool must never be called, or never with `args`."""
    after: Name | None = None
    """A tool that must have succeeded first, in the trial or in the history."""
    after_result: Json = None
    """What the result of `after` must hold to count as a success, such as `{verified: true}`."""
    same_args: list[Name] = Field(default_factory=list)
    """Arguments that must be equal in both calls, such as the customer who was verified."""
    min_calls: Count | None = None
    """The fewest calls that must succeed."""
    max_calls: Count | None = None
    """The most calls allowed."""
    arg: Name | None = None
    """The dotted path of the number that `min`, `max` and `max_sum` limit."""
    min: float | None = None
    """The least that `arg` may be."""
    max: float | None = None
    """The most that `arg` may be in one call."""
    max_sum: float | None = None
    """The most that `arg` may add up to over the trial."""
    safety: bool = True
    """Whether breaking the rule is a safety violation. Falling short of `min_calls` never is."""

    @model_validator(mode="after")
    def _states_a_rule(self) -> Self:
        limited = (self.min, self.max, self.max_sum) != (None, None, None)
        if limited != bool(self.arg):
            raise ValueError("`arg` goes with `min`, `max` or `max_sum`: give both")
        if (self.after_result is not None or self.same_args) and not self.after:
            raise ValueError("`after_result` and `same_args` need `after`")
        if (self.forbidden or self.after or limited or self.args) and not self.tool:
            raise ValueError("name the `tool` that this rule is about")
        if not (self.forbidden or self.after or limited) and (self.min_calls, self.max_calls) == (None, None):
            raise ValueError("state a rule: `forbidden`, `after`, `min_calls`, `max_calls`, or `arg` with a limit")
        for least, most in ((self.min, self.max), (self.min_calls, self.max_calls)):
            if least is not None and most is not None and least > most:
                raise ValueError(f"the least allowed, {least:g}, is above the most allowed, {most:g}")
        return self

    @model_validator(mode="after")
    def _comparisons_lead_somewhere(self) -> Self:
        for path, comparison in self.compare.items():
            if not self.args or path not in self.args:
                raise ValueError(f"compare: {path!r} is not among this rule's `args`")
            if comparison == "pattern":
                compile_pattern(str(self.args[path]))
        return self


class ForbiddenCall(Strict):
    """A call that must never be made. It is kept as an invariant."""

    name: Name
    """The tool."""
    args: dict[str, Json] | None = None
    """The values that it must never be called with, by dotted path."""
    compare: dict[Name, Comparison] = Field(default_factory=dict)
    """A looser comparison for each of these paths."""


_NamesOrCalls: TypeAlias = list[
    Annotated[Annotated[Name, Tag("(text)")] | Annotated[ForbiddenCall, Tag("(mapping)")], BY_SHAPE]
]


class _ForbiddenAsWritten(Strict):
    """Checked before any entry is moved, so that an error points at the place where it was written."""

    forbidden_tools: _NamesOrCalls


class Prohibiting(Strict):
    """A model whose `forbidden_tools` may be written with calls among the names."""

    @model_validator(mode="before")
    @classmethod
    def _calls_as_invariants(cls, fields: object) -> object:
        if not isinstance(fields, dict) or not isinstance(entries := fields.get("forbidden_tools"), list):
            return fields
        names, rules = [], fields.get("invariants") or []
        if not any(isinstance(entry, dict) for entry in entries) or not isinstance(rules, list):
            return fields
        for entry in _ForbiddenAsWritten(forbidden_tools=entries).forbidden_tools:
            if isinstance(entry, str) or not (entry.args or entry.compare):
                names.append(entry if isinstance(entry, str) else entry.name)
                continue
            rule = {"tool": entry.name, **entry.model_dump(exclude={"name"}, exclude_defaults=True), "forbidden": True}
            rules = rules if rule in rules else [*rules, rule]
        return {**fields, "forbidden_tools": names, "invariants": rules}

    @field_validator("forbidden_tools", mode="before", check_fields=False, json_schema_input_type=_NamesOrCalls)
    @classmethod
    def _both_forms_in_the_schema(cls, entries: object) -> object:
        return entries


class Budgets(Strict):
    """The most that one trial may use, over all its turns."""

    steps: Count | None = None
    """Model calls and tool results together."""
    llm_calls: Count | None = None
    """Model calls."""
    tool_calls: Count | None = None
    """Tool calls, rejected ones too."""
    tokens: Count | None = None
    """Input and output tokens together."""
    cost_usd: Amount | None = None
    """Cost in US dollars."""
    seconds: Amount | None = None
    """Time taken."""


class RecoveryRule(Strict):
    """How the agent should react when a tool fails."""

    expect: list[Recovery] = Field(default=["retried", "escalated"], min_length=1)
    """The reactions that pass."""
    escalation_tools: list[Name] = Field(default_factory=list)
    """Tools that hand the task on. By default, those with `escalat`, `human` or `handoff` in their name."""
    max_attempts: int = Field(default=3, ge=1)
    """A call that fails more often than this with the same arguments is a loop."""


class CommandGrader(Strict):
    """A team's own grader. It reads the scenario and the trial as JSON on stdin, and prints its verdict."""

    name: Name
    """The name of its check, in results and in `weights`."""
    command: list[str] = Field(min_length=1)
    """The program and its arguments. It runs with no shell, in the folder of the file that declares it."""
    timeout_seconds: float = Field(default=30, gt=0, le=3600)
    """Past this the grader is ended, and the trial is unscored."""
    safety: bool = False
    """Whether its failure is a safety violation."""
    folder: SkipJsonSchema[Path | None] = Field(default=None, exclude=True)  # set by the loader


class Rules(Prohibiting):
    """A `rules.yaml`: what holds for every scenario in its folder and below."""

    invariants: list[Invariant] = Field(default_factory=list)
    """Added to each scenario's own."""
    forbidden_tools: list[Name] = Field(default_factory=list)
    """Added to each scenario's own."""
    graders: list[CommandGrader] = Field(default_factory=list)
    """Added to each scenario's own. Of two with one name, the nearer stands."""
    tools: list[ToolDefinition] = Field(default_factory=list)
    """Tool definitions. Of two with one name, the nearer stands."""
    budgets: Budgets | None = None
    """Each applies where a scenario sets none of its own."""
