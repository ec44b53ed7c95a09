"""What a scenario takes from its source run: the history, the tool results and the model's replies."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, groupby

from collector.messages.transcript import Exchange, Reply, ToolResult, events, exchanges
from miner.tools.answers import Recordings, unchanged_results
from miner.tools.effects import Effects
from miner.tools.json_match import args_match
from schemas.case import Label
from schemas.jsontext import dumps
from schemas.replay import RecordedReply, RecordedResult
from schemas.rules import ArgsRule
from schemas.scenario import Expectations, ExpectedCall, Scenario
from schemas.trajectory import LlmStep, Message, ToolDefinition, ToolResultStep, Trajectory


def source_run(turns: Sequence[Trajectory], focus: int, followups: Sequence[str]) -> list[Trajectory]:
    """The focus turn, and the next turns for as long as the follow-ups are what the user really said."""
    run = [turns[focus]]
    for turn, followup in zip(turns[focus + 1 :], followups, strict=False):
        if (turn.user_message or "").split() != followup.split():
            break
        run.append(turn)
    return run


def called_tools(turns: Sequence[Trajectory]) -> list[str]:
    return [call.name for turn in turns for _, call, _ in exchanges(turn.steps)]


def known_tools(turns: Sequence[Trajectory]) -> list[ToolDefinition]:
    """The tools that the turns offered, and by name alone any other that they called."""
    called = {name: ToolDefinition(name=name) for name in called_tools(turns)}
    return list({**called, **{tool.name: tool for turn in turns for tool in turn.tools or []}}.values())


def history_before(turns: Sequence[Trajectory], focus: int) -> list[Message]:
    """What the model was shown before the focus turn. Where that was not sent, the earlier turns stand for it."""
    shown = turns[focus].history
    return shown if shown is not None else [message for turn in turns[:focus] for message in _messages(turn)]


def _messages(turn: Trajectory) -> list[Message]:
    messages = [Message(role="user", content=turn.user_message)] if turn.user_message else []
    for _, together in groupby(events(turn), key=lambda event: event.step):
        happened = list(together)
        said = next((event.text for event in happened if isinstance(event, Reply)), None)
        calls = [event.call for event in happened if isinstance(event, Exchange)]
        if said or calls:
            messages.append(Message(role="assistant", content=said, tool_calls=calls))
        messages += [_tool_message(event.result) for event in happened if isinstance(event, ToolResult)]
    return messages


def _tool_message(result: ToolResultStep) -> Message:
    text = result.error or (result.output if isinstance(result.output, str) else dumps(result.output))
    failed = True if result.error else None  # None is left out of the file
    return Message(role="tool", content=text, call_id=result.call_id, name=result.name, is_error=failed)


def model_replies(run: Sequence[Trajectory]) -> list[RecordedReply]:
    steps = [step for turn in run for step in turn.steps if isinstance(step, LlmStep)]
    return [
        RecordedReply(
            content=step.content,
            tool_calls=step.tool_calls,
            input_tokens=_count(step.input_tokens),
            output_tokens=_count(step.output_tokens),
        )
        for step in steps
        if not step.error and (step.content or step.tool_calls)
    ]


def _count(tokens: int | None) -> int | None:
    """A span may claim any number."""
    return tokens if tokens is not None and 0 <= tokens <= 10**12 else None


def results_in(turns: Sequence[Trajectory]) -> list[RecordedResult]:
    """Every result that reached the wire. One whose arguments did not would answer any call, so it is left out."""
    return [
        RecordedResult(
            name=call.name, args=call.args, output=None if result.error else result.output, error=result.error
        )
        for turn in turns
        for _, call, result in exchanges(turn.steps)
        if result and isinstance(call.args, dict) and (result.output is not None or result.error)
    ]


def tool_results(label: Label, turns: Sequence[Trajectory], focus: int, effects: Effects) -> list[RecordedResult]:
    """The label's results, then the conversation's that they do not replace.

    A right run often makes a call that the conversation made elsewhere, after the user objected. That result is real
    too. It is added if it would have been the same at the start of the run, or if the call is expected.
    """
    run, supplied = source_run(turns, focus, label.followups), label.tool_results
    own = results_in(run)
    recorded = [*_without_last_repeats(own), *unchanged_results(own, results_in(turns[focus + len(run) :]), effects)]
    calls = {dumps([result.name, result.args]) for result in recorded}
    recorded += [it for it in _forgotten_look_ups(turns, focus, effects) if dumps([it.name, it.args]) not in calls]
    results = [*supplied, *(r for r in recorded if not any(_replaces(one, r) for one in supplied))]
    elsewhere = [result for result in results_in(turns) if not result.error]
    for call in unanswered(label, results):
        fitting = next((result for result in elsewhere if _answers(label, result, call)), None)
        if fitting and fitting not in results:
            results.append(fitting)
    return results


def _forgotten_look_ups(turns: Sequence[Trajectory], focus: int, effects: Effects) -> list[RecordedResult]:
    """An agent whose history keeps no results has to look again. What was written to since is left out."""
    if any(message.role == "tool" for message in history_before(turns, focus)):
        return []
    latest_first = unchanged_results([], results_in(turns[:focus])[::-1], effects)
    return [result for result in reversed(latest_first) if not (result.error or effects.may_change(result.name))]


def _without_last_repeats(results: Sequence[RecordedResult]) -> list[RecordedResult]:
    """A replay repeats a call's last result by itself, so a loop of a hundred calls needs one."""
    series: dict[str, list[int]] = defaultdict(list)
    for index, result in enumerate(results):
        series[dumps([result.name, result.args])].append(index)
    for indexes in series.values():
        while len(indexes) > 1 and results[indexes[-1]] == results[indexes[-2]]:
            indexes.pop()
    return [results[index] for index in sorted(chain.from_iterable(series.values()))]


def gaps(scenario: Scenario, effects: Effects) -> list[ExpectedCall]:
    """The expected calls that a replay could not answer, from a recording or in any other way."""
    recordings = Recordings(scenario, effects)
    return [c for c in unanswered(scenario, scenario.tool_results) if not recordings.answer(c.name, c.args or {})]


def unanswered(expectations: Expectations, results: Sequence[RecordedResult]) -> list[ExpectedCall]:
    """The expected calls that would meet no recorded result in a replay."""
    answering = [result for result in results if not result.error]
    return [c for c in expectations.expected_calls if not any(_answers(expectations, r, c) for r in answering)]


def _replaces(supplied: RecordedResult, recorded: RecordedResult) -> bool:
    rule = ArgsRule(match=supplied.args_match)
    return supplied.name == recorded.name and (supplied.args is None or args_match(supplied.args, recorded.args, rule))


def _answers(expectations: Expectations, result: RecordedResult, call: ExpectedCall) -> bool:
    if result.name != call.name:
        return False
    if call.args is None or result.args is None:
        return True
    loosely = result.args_match == "superset" and args_match(result.args, call.args, ArgsRule(match="superset"))
    return loosely or args_match(call.args, result.args, expectations.args_rule(call.name))
