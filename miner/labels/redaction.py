"""Redacts a scenario and its source run alike, leaving their structure as it is."""

import unicodedata
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel

from collector.common.redaction.redactor import Redactor
from schemas.case import Label
from schemas.jsontext import Json
from schemas.rules import Invariant
from schemas.scenario import Scenario
from schemas.settings.miner import RedactionSettings
from schemas.trajectory import Message, Trajectory

M = TypeVar("M", bound=BaseModel)

# Names, ids and modes. Any field that is not listed is redacted, so a new one is safe from the start.
_STRUCTURE = frozenset(
    {"id", "call_id", "case_id", "mode_id", "trace_id", "trace_ids", "trajectory_id", "span_id", "span_ids"}
    | {"name", "tool", "after", "ignore_tools", "forbidden_tools", "arg", "same_args", "args_overrides", "recovery"}
    | {"type", "role", "kind", "match", "args_match", "list_order", "state_match", "suite", "outcome", "weights"}
    | {"service", "model", "agent_version", "tags", "source", "response_ids", "missing", "user_feedback"}
)
# The values met first get the first stand-ins, which then stay the same when the rest of a label is revised.
_FIRST = ("history", "input", "context")


def redactor_for(
    scenario: Scenario, label: Label, turns: Sequence[Trajectory], settings: RedactionSettings, seed: str
) -> Redactor:
    """Learns from the whole conversation: a later turn may show that a number in this one is a phone."""
    today = scenario.frozen_time and scenario.frozen_time.date()
    redactor = Redactor(settings, seed, label.keep, today)

    def learn(value: Json) -> Json:
        redactor.learn(value)
        return value

    for text in label.redact:
        redactor.add("text", text)
        redactor.add("text", unicodedata.normalize("NFC", text))  # some editors save an accent apart from its letter
    for turn in turns:
        if turn.user_id:
            redactor.add("user_id", turn.user_id, "user_id")
        _mapped(_own_part(turn), learn)
        redactor.learn([{"user_name": message.name} for message in turn.history or [] if message.role == "user"])
    # A tool's schema names fields such as `password` without holding any value of them.
    source = scenario.provenance and scenario.provenance.model_copy(update={"labelled_by": None})
    _mapped(scenario.model_copy(update={"tools": [], "provenance": source}), learn)
    # The team wrote these, so a name in them is a colleague's or an example.
    labeller = scenario.provenance and scenario.provenance.labelled_by
    redactor.learn([labeller, *(tool.description for tool in scenario.tools)], prose=False)
    return redactor


def _own_part(turn: Trajectory) -> Trajectory:
    """A turn without what it repeats from other turns."""
    return turn.model_copy(update={"history": None, "tools": None, "system_prompt": None})


def redact_run(run: Sequence[Trajectory], redactor: Redactor) -> list[Trajectory]:
    return [_mapped(_own_part(turn), redactor.apply) for turn in run]


def redact_scenario(scenario: Scenario, redactor: Redactor) -> Scenario:
    """A labeller may have put the customer in the id or a tag too."""
    redacted = _mapped(scenario, redactor.apply)
    return redacted.model_copy(update={"id": redactor.apply(scenario.id), "tags": redactor.apply(scenario.tags)})


def _mapped(model: M, change: Callable[[Json], Json]) -> M:
    def mapped(value: Any, field: str) -> Any:
        if isinstance(value, BaseModel):
            return _mapped(value, change)
        if isinstance(value, list):
            return [mapped(item, field) for item in value]
        if field == "expected_tools" or (isinstance(value, int | float) and field != "output"):
            return value  # a tool's name, or a count or limit
        return change(value)

    names_no_tool = isinstance(model, Invariant) or (isinstance(model, Message) and model.role == "user")
    kept = _STRUCTURE - {"name"} if names_no_tool else _STRUCTURE
    fields = sorted(type(model).model_fields.keys() - kept, key=[*_FIRST, *type(model).model_fields].index)
    return model.model_copy(update={field: mapped(getattr(model, field), field) for field in fields})
