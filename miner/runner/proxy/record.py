"""What the model and its tools did in a trial, as the proxy saw it."""

import time
from collections.abc import Sequence

from collector.messages.payloads import answer_in_call, read_tool_result
from collector.messages.reader import read_messages
from collector.messages.steps import CallIds, tool_error_message
from collector.messages.usage import Usage
from miner.runner.proxy.passing import Passing
from schemas.jsontext import Json
from schemas.trajectory import LlmStep, Message, Step, ToolCall, ToolDefinition, ToolResultStep


class Record:
    def __init__(self) -> None:
        self.steps: list[tuple[float, Step]] = []
        self.passed: list[ToolCall] = []
        self.tools: dict[str, ToolDefinition] = {}
        self._ids = CallIds()
        self._waiting: list[tuple[str, ToolCall]] = []  # passed calls, by the id that the agent knows

    def add(self, step: Step) -> None:
        self.steps.append((time.monotonic(), step))

    def add_reply(
        self, text: str | None, calls: Sequence[ToolCall], passing: Passing, usage: Usage | None, about: LlmStep
    ) -> tuple[LlmStep, list[ToolCall]]:
        """Gives the step, and the calls with ids that are unique in the trial. A structured answer is no call."""
        named = [self._ids.unique(call) for call in calls]
        message = answer_in_call(Message(role="assistant", content=text, tool_calls=named), passing.is_output)
        step = about.model_copy(update={"content": message.content, "tool_calls": message.tool_calls})
        if usage:
            step.input_tokens, step.output_tokens = usage.input, usage.output
        self.add(step)
        for call, unique in zip(calls, named, strict=True):
            if passing.passes(call):
                self.passed.append(unique)
                self._waiting += [(call.id, unique)] if unique in step.tool_calls else []
        return step, named

    def add_agent_results(self, items: list[Json]) -> None:
        """What the framework answered to the calls that it was passed shows in its next request."""
        results = [message for message in read_messages(items) if message.role == "tool"] if self._waiting else []
        for wire_id, call in list(self._waiting):
            if found := [each for each in results if (each.call_id == wire_id if wire_id else each.name == call.name)]:
                self._waiting.remove((wire_id, call))
                result = read_tool_result(found[-1].content)
                error = result and tool_error_message(result._replace(failed=result.failed or bool(found[-1].is_error)))
                self.add(ToolResultStep(call_id=call.id, name=call.name, output=result and result.output, error=error))

    @property
    def replies(self) -> list[LlmStep]:
        return [step for _, step in self.steps if isinstance(step, LlmStep) and step.error is None]

    def total(self, field: str) -> int | None:
        counts = [getattr(step, field) for step in self.replies]
        return sum(counts) if counts and None not in counts else None
