"""Ragas: multi-turn samples, for `EvaluationDataset.from_jsonl`."""

from miner.export.formats import Format, parts
from schemas.jsontext import Json
from schemas.scenario import Scenario

_TYPES = {"user": "human", "assistant": "ai", "tool": "tool"}  # it has no system message


def _messages(scenario: Scenario) -> list[Json]:
    messages: list[Json] = []
    for message in parts.conversation(scenario):
        answers_a_call = bool(messages) and (messages[-1]["type"] == "tool" or "tool_calls" in messages[-1])
        # A history that was cut short may start at a result, which Ragas refuses.
        if message.role in _TYPES and (message.role != "tool" or answers_a_call):
            calls = [{"name": call.name, "args": call.args} for call in message.tool_calls]
            written = {"type": _TYPES[message.role], "content": message.content or ""}
            messages.append({**written, **({"tool_calls": calls} if calls else {})})
    return messages


def _sample(scenario: Scenario) -> Json:
    sample: dict[str, Json] = {"user_input": _messages(scenario)}
    if reference := parts.reference(scenario):
        sample["reference"] = reference
    if scenario.expected_tools is not None:
        sample["reference_tool_calls"] = [{"name": c.name, "args": c.args or {}} for c in scenario.expected_calls]
    if scenario.rubric_items:
        sample["rubrics"] = {f"item_{number}": item for number, item in enumerate(scenario.rubric_items, 1)}
    return sample


FORMAT = Format(
    ".ragas.jsonl",
    parts.line_writer(_sample),
    carries=("input", "history", "expected_tools", *parts.IN_REFERENCE),
    notes=(
        "A sample has no id. Add the agent's messages to `user_input` before scoring.",
        "ToolCallAccuracy wants exactly the reference calls, and counts those of the history too.",
    ),
)
