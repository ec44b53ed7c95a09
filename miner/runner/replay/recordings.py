"""What one trial's tools and model answer. A call that has no recording is noted, and no result is made up."""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from collector.messages.steps import steps_of
from collector.messages.transcript import exchanges
from miner.tools.effects import Effects
from miner.tools.json_match import args_match
from schemas.jsontext import Json
from schemas.replay import Fault, RecordedReply, RecordedResult
from schemas.rules import ArgsRule
from schemas.scenario import Scenario
from schemas.trajectory import Message, ToolDefinition
from schemas.trial import Trial, UnrecordedCall

Failure: TypeAlias = Literal["recorded", "unrecorded", "timeout", "rate_limit", "validation_error"]

_MESSAGES = {
    "timeout": "the request timed out",
    "rate_limit": "429 rate limit exceeded; try again shortly",
    "validation_error": "validation error: the arguments were rejected",
}


@dataclass
class ServedCall:
    """A tool call and its answer."""

    name: str
    args: Json
    output: Json = None
    error: str | None = None
    failure: Failure | None = None
    delay_seconds: float = 0
    at: float = field(default_factory=time.monotonic)


class Replay:
    def __init__(self, scenario: Scenario, effects: Effects, *, with_model: bool = False) -> None:
        self._scenario, self.effects, self.with_model = scenario, effects, with_model
        self._recorded: defaultdict[str, list[RecordedResult]] = defaultdict(list)
        for result in sorted(scenario.tool_results, key=lambda result: result.args is None):
            self._recorded[result.name].append(result)
        self._earlier = _results_in(scenario.history)
        self._calls: Counter[str] = Counter()
        self._given: Counter[int] = Counter()  # by the first result of a series for one call
        self.served: list[ServedCall] = []
        self.model_requests = 0

    @property
    def tools(self) -> list[ToolDefinition]:
        """The scenario's definitions, and a bare one for each other tool that it names."""
        scenario = self._scenario
        named = [result.name for result in scenario.tool_results] + [fault.tool for fault in scenario.faults]
        named += [call.name for call in scenario.expected_calls] + scenario.forbidden_tools
        named += [result.name for result in self._earlier]
        defined = {tool.name: tool for tool in scenario.tools}
        return [defined.get(name) or ToolDefinition(name=name) for name in dict.fromkeys([*defined, *named])]

    def call(self, name: str, args: Json, tool: ToolDefinition | None = None) -> ServedCall:
        """Answer a call from a fault, or else from the recordings, and note it in `served`.

        `tool` is the agent's own definition, if that is known.
        """
        self._calls[name] += 1
        served = ServedCall(name, args)
        self.served.append(served)
        fault = next((fault for fault in self._scenario.faults if fault.strikes(name, self._calls[name])), None)
        served.delay_seconds = fault.delay_seconds if fault else 0
        if fault and fault.kind == "empty_result":
            alike = self._series(name, args) or self._recorded.get(name, [])
            served.output = _emptied(next((result.output for result in alike if result.error is None), []))
        elif fault and fault.kind in ("timeout", "rate_limit", "validation_error"):
            served.failure, served.error = fault.kind, fault.message or _MESSAGES[fault.kind]
        elif series := self._series(name, args):
            result = series[min(self._given[id(series[0])], len(series) - 1)]
            self._given[id(series[0])] += 1
            served.output, served.error = result.output, result.error
            served.failure = None if result.error is None else "recorded"
            if fault:
                _inject(served, fault)
        else:
            served.failure = "unrecorded"
            served.error = f"unrecorded call: the scenario's tool_results have no result for this call of {name}"
        return served

    def mark_gaps(self, trial: Trial) -> None:
        """Note on the trial what the recordings could not answer."""
        trial.unrecorded = [UnrecordedCall(name=c.name, args=c.args) for c in self.served if c.failure == "unrecorded"]
        if self.with_model and self.model_requests > (replies := len(self._scenario.model_replies)):
            trial.unrecorded.append(UnrecordedCall(name="(model)", args={"request": replies + 1}))

    def next_reply(self) -> RecordedReply | None:
        self.model_requests += 1
        replies = self._scenario.model_replies
        return replies[self.model_requests - 1] if self.model_requests <= len(replies) else None

    def _series(self, name: str, args: Json) -> list[RecordedResult]:
        """The first result that fits the call, and the later ones that were recorded for the same arguments."""
        results = self._recorded.get(name, [])
        if first := next((result for result in results if _fits(result, args)), None):
            return [r for r in results if (r.args, r.args_match) == (first.args, first.args_match)]
        # A fixed agent often looks again at what an earlier turn fetched.
        return [result for result in self._earlier if result.name == name and _fits(result, args)][-1:]


def _fits(result: RecordedResult, args: Json) -> bool:
    return result.args is None or args_match(result.args, args, ArgsRule(match=result.args_match))


def _results_in(history: list[Message]) -> list[RecordedResult]:
    """What the calls that went through were answered."""
    return [
        RecordedResult(name=call.name, args=call.args, output=result.output)
        for _, call, result in exchanges(steps_of(history))
        if result and result.error is None and result.output is not None and isinstance(call.args, dict)
    ]


def _emptied(output: Json) -> Json:
    """Nothing, in the shape that the tool gives: `{"orders": []}` for a search that wraps its list."""
    if isinstance(output, dict):
        return {key: [] for key, value in output.items() if isinstance(value, list)}
    return "" if isinstance(output, str) else [] if isinstance(output, list) else None


def _inject(served: ServedCall, fault: Fault) -> None:
    text, output = fault.message or "", served.output
    if served.error is not None:
        served.error += f" {text}"
    elif isinstance(output, dict):
        served.output = {**output, "note": text}
    elif isinstance(output, list) and output and isinstance(output[0], dict):
        served.output = [{**output[0], "note": text}, *output[1:]]
    else:
        served.output = [*output, text] if isinstance(output, list) else f"{output}\n{text}"
