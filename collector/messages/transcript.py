"""The one way to pair a turn's calls with their results, and to walk a turn in the order that things happened."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from schemas.trajectory import LlmStep, Step, ToolCall, ToolResultStep, Trajectory
from schemas.trial import Turn


class Exchange(NamedTuple):
    """A tool call, the index of the step that asked for it, and its result if one was seen."""

    step: int
    call: ToolCall
    result: ToolResultStep | None

    @property
    def error(self) -> str | None:
        return self.result.error if self.result else None


class Reply(NamedTuple):
    """What the agent said. `step` is None for a final response that no step holds."""

    step: int | None
    text: str


class ModelError(NamedTuple):
    step: int
    text: str


class ToolResult(NamedTuple):
    """A result, at the step where it came."""

    step: int
    result: ToolResultStep


Event: TypeAlias = Reply | ModelError | Exchange | ToolResult


def exchanges(steps: Sequence[Step]) -> list[Exchange]:
    """Every tool call, in the order the model asked. A tool that ran with no request in sight still ran."""
    found: list[Exchange] = []
    # Some models number their calls from one in every step, so a result goes to the latest step's call of its id.
    waiting: dict[str, deque[int]] = defaultdict(deque)
    for index, step in enumerate(steps):
        if isinstance(step, LlmStep):
            for call in step.tool_calls:
                waiting[call.id].clear()
            for call in step.tool_calls:
                waiting[call.id].append(len(found))
                found.append(Exchange(index, call, None))
        elif waiting[step.call_id]:
            at = waiting[step.call_id].popleft()
            found[at] = Exchange(found[at].step, found[at].call, step)
        else:
            found.append(Exchange(index, ToolCall(id=step.call_id, name=step.name, args=None), step))
    return found


def events(turn: Trajectory | Turn) -> Iterator[Event]:
    """All that the agent and its tools did in a turn. The final response is not repeated if it was the last reply."""
    calls, last_reply = deque(exchanges(turn.steps)), None
    for index, step in enumerate(turn.steps):
        if isinstance(step, LlmStep):
            if step.content is not None:
                yield Reply(index, last_reply := step.content)
            if step.error:
                yield ModelError(index, step.error)
        while calls and calls[0].step == index:
            yield calls.popleft()
        if isinstance(step, ToolResultStep):
            yield ToolResult(index, step)
    if turn.final_response is not None and turn.final_response != last_reply:
        yield Reply(None, turn.final_response)
