"""The conversation that is being labelled, and what it tells about its tools."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from collector.messages.transcript import Exchange, exchanges
from miner.labels.arguments import infer_schema
from miner.labels.source_run import known_tools, source_run
from miner.tools.effects import Effects
from schemas.case import Label
from schemas.errors import FailmineError
from schemas.jsontext import Json
from schemas.trajectory import ToolCall, ToolDefinition, Trajectory

_MOST_SUGGESTIONS, _MOST_SCANNED = 30, 20_000


class CallPosition(NamedTuple):
    """A call, by the index of its turn and its index among that turn's calls."""

    turn: int
    call: int


@dataclass(frozen=True)
class LabelContext:
    turns: list[Trajectory]
    focus: int
    effects: Effects
    other_tools: Sequence[str] = ()  # seen in the service's other runs

    @cached_property
    def calls(self) -> dict[CallPosition, Exchange]:
        return {
            CallPosition(at, index): exchange
            for at, turn in enumerate(self.turns)
            for index, exchange in enumerate(exchanges(turn.steps))
        }

    @cached_property
    def tools(self) -> dict[str, ToolDefinition]:
        known = [*(ToolDefinition(name=name) for name in self.other_tools), *known_tools(self.turns)]
        return {tool.name: tool for tool in sorted(known, key=lambda tool: tool.name)}

    def source_run(self, label: Label) -> list[Trajectory]:
        return source_run(self.turns, self.focus, label.followups)

    def call_at(self, position: CallPosition) -> ToolCall:
        if position not in self.calls or position.turn < self.focus:
            raise FailmineError("that call is before the start of the test. Start the test at its turn to mark it.")
        return self.calls[position].call

    def find_tools(self, typed: str) -> list[str]:
        """The known tool of this name, or else those that have it as a part of theirs."""
        parts = typed.lower(), "_".join(typed.lower().split())
        return [typed] if typed in self.tools else [n for n in self.tools if any(part in n.lower() for part in parts)]

    def schema(self, tool: str) -> Json:
        """The schema of a tool's arguments: the stated one, or else one that fits its calls."""
        stated = self.tools[tool].parameters if tool in self.tools else None
        examples = (call.args for _, call, _ in self.calls.values() if call.name == tool)
        return stated or infer_schema(*islice(examples, 20))

    def followups_to(self, last_turn: int) -> list[str]:
        """The user's messages after the focus turn, up to that of `last_turn`."""
        return [turn.user_message or "" for turn in self.turns[self.focus + 1 : last_turn + 1]]

    @cached_property
    def values_by_name(self) -> dict[str, list[str]]:
        """What each name stood for in the conversation's calls and results. The right value is often among them."""
        found: dict[str, dict[str, None]] = defaultdict(dict)
        held = [[call.args, result and result.output] for _, call, result in self.calls.values()]
        for name, value in islice(_named(held, ""), _MOST_SCANNED):
            if len(found[name]) < _MOST_SUGGESTIONS and len(value) <= 80:
                found[name][value] = None
        return {name: list(values) for name, values in found.items()}


def _named(value: Json, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _named(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _named(item, name)
    elif value is not None:
        yield name, str(value)
