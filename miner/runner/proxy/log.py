"""What the model and its tools did in a trial, as the proxy saw it."""

import time

from collector.messages.payloads import answer_in_call, read_tool_result
from collector.messages.reader import read_messages
from collector.messages.steps import CallIds, tool_error_message
from collector.messages.usage import Usage
from miner.runner.proxy.pass_rule import PassRule
from schemas.jsontext import Json
from schemas.trajectory import LlmStep, Message, Step, ToolCall, ToolDefinition, ToolResultStep


class ProxyLog:
    def __init__(self) -> None:
        self.steps: list[tuple[float, Step]] = []
        self.passed: list[ToolCall] = []
        self.tools: dict[str, ToolDefinition] = {}
        self._ids = CallIds()
        self._waiting: list[tuple[str, ToolCall]] = []  # passed calls, by the id that the agent knows

    def add(self, step: Step) -> None:
        self.steps.append((time.monotonic(), step))

    def add_reply(self, step: LlmStep, usage: Usage | None, passing: PassRule) -> list[ToolCall]:
        """Gives the step's calls, with ids that are unique in the trial. A structured answer becomes its content."""
        calls = step.tool_calls
        named = [self._ids.unique(call) for call in calls]
        message = answer_in_call(Message(role="assistant", content=step.content, tool_calls=named), passing.is_output)
        step.content, step.tool_calls = message.content, message.tool_calls
        if usage:
            step.input_tokens, step.output_tokens = usage.input, usage.output
        self.add(step)
        for call, unique in zip(calls, named, strict=True):
            if passing.passes(call):
                self.passed.append(unique)
                self._waiting += [(call.id, unique)] if unique in step.tool_calls else []
        return named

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

    @property
    def input_tokens(self) -> int | None:
        return _total([step.input_tokens for step in self.replies])

    @property
    def output_tokens(self) -> int | None:
        return _total([step.output_tokens for step in self.replies])

    @property
    def model(self) -> str | None:
        """The first that called a tool, which a router or a title writer does not."""
        replies = sorted(self.replies, key=lambda step: not step.tool_calls)
        return next((step.model for step in replies if step.model), None)


def _total(counts: list[int | None]) -> int | None:
    return sum(filter(None, counts)) if counts and None not in counts else None
