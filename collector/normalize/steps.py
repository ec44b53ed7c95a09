"""A run's steps: each call that a model asked for, paired with its execution or with the result the model was shown."""

from __future__ import annotations

import json
from bisect import bisect_right
from collections import deque
from dataclasses import dataclass

from collector.dialects.base import UNEXPLAINED
from collector.messages.payloads import ToolOutput
from collector.messages.steps import CallIds, tool_error_message
from collector.normalize.calls import Execution, ModelCall
from collector.normalize.tree import SpanNode
from schemas.jsontext import Json
from schemas.trajectory import Gap, LlmStep, Message, Step, ToolCall, ToolResultStep

_LOOKAHEAD = 3  # how many later prompts are searched for a result, since a failed call may have none


@dataclass(slots=True, eq=False)
class CallRecord:
    """One tool call and what is known of it."""

    request: ToolCall
    execution: Execution | None = None
    result: ToolOutput | None = None


@dataclass(slots=True, eq=False)
class Round:
    """A model call and the tool calls that followed from it. Tools that ran before any have a round with no call."""

    call: ModelCall | None
    slots: list[CallRecord]
    content: str | None = None


def group_rounds(calls: list[ModelCall], executions: list[Execution]) -> list[Round]:
    rounds = [Round(call, [CallRecord(request) for request in call.requests], call.content) for call in calls]
    later = _LaterCalls(calls)
    for index, call in enumerate(calls):
        if not call.replied and not call.error:
            _recover_reply(rounds[index], call, later.after(index))
    unasked = _place(executions, rounds, calls) if executions else []
    for index, call in enumerate(calls):
        if slots := rounds[index].slots:
            _fill_results(slots, call, later, index)
    if unasked:
        rounds.insert(0, Round(None, [CallRecord(slot.request, slot.execution, _own_result(slot)) for slot in unasked]))
    return rounds


def latest_exchange(prompt: list[Message]) -> tuple[int, list[ToolCall], list[Message]]:
    """Where a prompt's last request for tools starts, its calls, and the results after it."""
    end = len(prompt)
    while end and prompt[end - 1].role != "tool" and len(prompt) - end < 2:  # a reminder may follow the results
        end -= 1
    start = end
    while start and prompt[start - 1].role == "tool":
        start -= 1
    if start < end and start and prompt[start - 1].tool_calls:
        return start - 1, prompt[start - 1].tool_calls, prompt[start:end]
    return start, [], prompt[start:end]


class _LaterCalls:
    """The calls whose prompts may show what came of a call: the same agent's next ones, or after a hand-over any."""

    def __init__(self, calls: list[ModelCall]) -> None:
        self._calls = calls
        self._by_scope: dict[SpanNode | None, list[int]] = {}

    def after(self, index: int) -> list[ModelCall]:
        calls = self._calls
        if not self._by_scope:
            for position, call in enumerate(calls):
                self._by_scope.setdefault(call.node.scope, []).append(position)
        peers = self._by_scope[calls[index].node.scope]
        start = bisect_right(peers, index)
        return [calls[position] for position in peers[start : start + _LOOKAHEAD]] or calls[index + 1 : index + 2]


def _recover_reply(current: Round, call: ModelCall, later: list[ModelCall]) -> None:
    """A reply that was not recorded is still in the next prompt."""
    if later and call.prompt and len(prompt := later[0].prompt) > len(call.prompt):
        start, requests, _ = latest_exchange(prompt)
        if requests and start >= len(call.prompt):
            current.slots, current.content = [CallRecord(request) for request in requests], prompt[start].content


def _place(executions: list[Execution], rounds: list[Round], calls: list[ModelCall]) -> list[CallRecord]:
    """Put each execution in the slot of the call that asked for it. Gives those that came before any model call."""
    left = _place_by_id(executions, rounds)
    if not left:
        return []
    # The last round before it, of the same agent if there is one, that asked for this tool.
    asking: dict[tuple[SpanNode | bool | None, str | None], list[int]] = {}
    for index, call in enumerate(calls):
        for name in {None, *(slot.request.name for slot in rounds[index].slots)}:
            asking.setdefault((call.node.scope, name), []).append(index)
            asking.setdefault((True, name), []).append(index)
    starts = [call.order[:2] for call in calls]

    def latest(execution: Execution, name: str | None) -> int | None:
        node = execution.node
        # A tool that runs while its model call is still open may share that call's start.
        begun = bisect_right(starts, (node.start, max(node.end, node.twin.end if node.twin else 0))) - 1
        indexes = asking.get((node.scope, name)) or asking.get((True, name), [])
        position = bisect_right(indexes, begun)
        return indexes[position - 1] if position else None

    groups: dict[int | None, list[Execution]] = {}
    for execution in left:
        groups.setdefault(latest(execution, execution.name), []).append(execution)
    extra = groups.pop(None, [])
    for asker, group in groups.items():
        extra += _pair(rounds[asker or 0].slots, group)
    unasked: list[CallRecord] = []
    for execution in sorted(extra, key=_asking_order):
        slot = CallRecord(ToolCall(id=execution.call_id or "", name=execution.name), execution)
        before = latest(execution, None)
        (unasked if before is None else rounds[before].slots).append(slot)
    return unasked


def _asking_order(execution: Execution) -> tuple[int, int, str, tuple[int, int, bytes]]:
    """Parallel calls tie on a clock of whole milliseconds. Some providers number their ids; the rest is a guess."""
    return execution.node.start, len(execution.call_id or ""), execution.call_id or "", execution.order


def _place_by_id(executions: list[Execution], rounds: list[Round]) -> list[Execution]:
    by_id: dict[str | None, CallRecord | None] = {}
    for current in rounds:
        for slot in current.slots:
            by_id[slot.request.id] = None if slot.request.id in by_id else slot  # an id used twice tells nothing
    left = []
    for execution in executions:
        found = by_id.get(execution.call_id)
        if found and not found.execution:
            found.execution = execution
        else:
            left.append(execution)
    return left


def _pair(slots: list[CallRecord], executions: list[Execution]) -> list[Execution]:
    """Pair by name and id, then by name and arguments, then by name and order. Gives the executions left over."""
    if len(slots) == len(executions) == 1 and not slots[0].execution:
        slots[0].execution = executions[0]
        return []
    for test in ("id", "arguments", "order"):
        free: dict[tuple[str, str | None], deque[CallRecord]] = {}
        for slot in slots:
            if not slot.execution:
                request = slot.request
                mark = request.id if test == "id" else _signature(request.args) if test == "arguments" else None
                free.setdefault((request.name, mark), deque()).append(slot)
        left = []
        for found in executions:
            mark = found.call_id if test == "id" else _signature(found.arguments()) if test == "arguments" else None
            if waiting := free.get((found.name, mark)):
                waiting.popleft().execution = found
            else:
                left.append(found)
        executions = left
    return executions


def _signature(arguments: Json) -> str:
    """A tool with one parameter may record only its value."""
    if type(arguments) is dict and len(arguments) == 1:
        [arguments] = arguments.values()
    return arguments if type(arguments) is str else json.dumps(arguments, sort_keys=True)


def _own_result(slot: CallRecord) -> ToolOutput | None:
    return slot.execution.result() if slot.execution else None


def _fill_results(slots: list[CallRecord], call: ModelCall, later: _LaterCalls, index: int) -> None:
    complete = True
    for slot in slots:
        slot.result = _own_result(slot)
        complete = complete and slot.result is not None
    if complete:
        return
    if call.results:
        _take(slots, call, call.requests, call.results)
    for witness in later.after(index):
        if all(slot.result for slot in slots):
            return
        _, asked, results = latest_exchange(witness.prompt)
        if _take(slots, witness, asked, results):
            return


def _take(slots: list[CallRecord], witness: ModelCall, asked: list[ToolCall], results: list[Message]) -> bool:
    """Fill slots from the results that a call was shown, if they answer these slots."""
    by_id = {result.call_id: result for result in results if result.call_id}
    same_calls = [request.name for request in asked] == [slot.request.name for slot in slots]
    in_order = same_calls and len(results) == len(slots)
    distinct = len(by_id) == len(results)
    took = False
    for position, slot in enumerate(slots):
        shown = by_id.get(slot.request.id) if distinct else None
        if shown is None and same_calls and distinct:
            shown = by_id.get(asked[position].id)
        if shown is None and in_order:
            shown = results[position]
        if shown is not None:
            took = True
            slot.result = slot.result or witness.node.facts.output_of(shown)
    return took


def tool_steps(slots: list[CallRecord], ids: CallIds, step: LlmStep, gaps: set[Gap]) -> list[Step]:
    """Add the calls to the step that asked for them, and give a step for each result."""
    results: list[Step] = []
    for slot in slots:
        call, execution, result = slot.request, slot.execution, slot.result
        if execution and (call.args is None or not call.id):
            args = execution.arguments() if call.args is None else call.args
            call = ToolCall(id=call.id or execution.call_id or "", name=call.name, args=args)
        call = ids.unique(call)
        step.tool_calls.append(call)
        if call.args is None:
            gaps.add(Gap.TOOL_ARGUMENTS)
        error = _error(execution, result)
        if result is None and not error:
            gaps.add(Gap.TOOL_RESULTS)
        if execution or result:
            node = execution.node if execution else None
            results.append(
                ToolResultStep(
                    call_id=call.id,
                    name=call.name,
                    output=result.output if result else None,
                    error=error,
                    duration_ms=node.duration_ms if node else None,
                    span_id=node.id.hex() if node else None,
                )
            )
    return results


def _error(execution: Execution | None, result: ToolOutput | None) -> str | None:
    stated = execution.error if execution else None
    if result is None or (stated and " " in stated):
        return stated
    # A single word is only the kind of error, and the result says more.
    told = tool_error_message(ToolOutput(result.output, True) if stated else result)
    return stated if stated and told == UNEXPLAINED else told
