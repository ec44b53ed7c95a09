"""Inspect: samples, for `json_dataset`."""

from miner.export.formats import Format, parts
from schemas.jsontext import Json
from schemas.scenario import Scenario
from schemas.trajectory import Message


def _message(message: Message) -> Json:
    written: dict[str, Json] = {"role": message.role, "content": message.content or ""}
    if message.tool_calls:
        written["tool_calls"] = [
            {"id": call.id, "function": call.name, "arguments": call.args} for call in message.tool_calls
        ]
    if message.role == "tool":
        written |= {"tool_call_id": message.call_id, "function": message.name}
    return written


def _sample(scenario: Scenario) -> Json:
    given = {"followups": scenario.followups, "context": scenario.context}
    return {
        "id": scenario.id,
        "input": [_message(message) for message in parts.conversation(scenario)],
        "target": parts.reference(scenario),
        "metadata": {**parts.metadata(scenario), **given, **parts.checks(scenario)},
    }


FORMAT = Format(
    ".inspect.jsonl",
    parts.line_writer(_sample),
    carries=("input", "history", *parts.IN_REFERENCE),
    notes=("Follow-ups, context and every check are also in `metadata`, for a solver and a scorer of your own.",),
)
