"""What it means for a label to mark a call right, wrong or forbidden. The marks are read back from the label."""

from collections import Counter
from typing import Any, Literal, TypeAlias

from miner.labels.context import LabelContext, Place
from miner.labels.source_run import source_run
from miner.tools.bipartite import pair_up
from miner.tools.json_match import args_match
from schemas.case import Label
from schemas.replay import RecordedResult
from schemas.rules import Invariant
from schemas.scenario import ExpectedCall
from schemas.trajectory import ToolCall

Mark: TypeAlias = Literal["right", "wrong", "forbidden"]


def changed(label: Label, **fields: Any) -> Label:
    return label.model_copy(update=fields)


def last_turn(label: Label, subject: LabelContext) -> int:
    """The last turn of the conversation that the test covers."""
    return subject.focus + len(source_run(subject.turns, subject.focus, label.followups)) - 1


def _pairs(label: Label, subject: LabelContext) -> dict[Place, int]:
    """The calls that fit an expected call, each with the index of that one."""
    covered = range(subject.focus, last_turn(label, subject) + 1)
    # Those that went through come first: a rejected call meets no expectation, though a person may mean its retry.
    places = sorted((p for p in subject.calls if p.turn in covered), key=lambda p: bool(subject.calls[p].error))
    fits = [
        [index for index, place in enumerate(places) if _fits(label, expected, subject.calls[place].call)]
        for expected in label.expected_calls
    ]
    return {places[made]: expected for expected, made in pair_up(fits).items()}


def _fits(label: Label, expected: ExpectedCall, call: ToolCall) -> bool:
    if expected.name != call.name:
        return False
    return expected.args is None or args_match(expected.args, call.args, label.args_rule(call.name))


def counterparts(label: Label, subject: LabelContext) -> dict[int, ToolCall]:
    """By the index of each expected call, the call that met it or else the first spare one of its tool."""
    pairs = _pairs(label, subject)
    found = {index: subject.calls[place].call for place, index in pairs.items()}
    covered = range(subject.focus, last_turn(label, subject) + 1)
    spare = [call for place, (_, call, _) in subject.calls.items() if place.turn in covered and place not in pairs]
    for index, expected in enumerate(label.expected_calls):
        if index not in found and (call := next((one for one in spare if one.name == expected.name), None)):
            spare.remove(found.setdefault(index, call))
    return found


def marks_of(label: Label, subject: LabelContext) -> dict[Place, Mark]:
    """A call that the label says nothing about has no mark."""
    pairs, covered = _pairs(label, subject), range(subject.focus, last_turn(label, subject) + 1)
    unmet = {call.name for index, call in enumerate(label.expected_calls) if index not in {*pairs.values()}}
    ruled_out = unmet | {rule.tool for rule in label.invariants if is_limit(rule)}
    no_others = label.expected_tools is not None and (label.match != "superset" or not label.expected_tools)
    marks: dict[Place, Mark] = {}
    for place, (_, call, _) in subject.calls.items():
        if place.turn not in covered:
            continue
        if call.name in label.forbidden_tools:
            marks[place] = "forbidden"
        elif place in pairs:
            marks[place] = "right"
        elif call.name in ruled_out or (no_others and call.name not in label.ignore_tools):
            marks[place] = "wrong"
    return marks


def _limit(tool: str, most: int) -> Invariant:
    return Invariant(name=f"no extra call of {tool}", tool=tool, max_calls=most, safety=False)


def is_limit(rule: Invariant) -> bool:
    """Whether a rule is one that marking a call wrong made. It follows the number of calls that are expected."""
    return bool(rule.tool) and rule == _limit(rule.tool or "", rule.max_calls or 0)


def with_calls(label: Label, calls: list[ExpectedCall]) -> Label:
    """Set the expected calls, and keep in step with them all that depends on them."""
    counts = Counter(call.name for call in calls)
    return changed(
        label,
        # An empty list forbids every call, which taking out the last expected one does not mean by itself.
        expected_tools=calls or ([] if label.match != "superset" or label.expected_tools == [] else None),
        invariants=[_limit(r.tool, counts[r.tool]) if r.tool and is_limit(r) else r for r in label.invariants],
        args_overrides={tool: rule for tool, rule in label.args_overrides.items() if tool in counts},
    )


def supplied_result(label: Label, call: ExpectedCall) -> RecordedResult | None:
    return next((one for one in label.tool_results if (one.name, one.args) == (call.name, call.args)), None)


def without_call(label: Label, index: int) -> Label:
    calls = label.expected_calls
    result = supplied_result(label, calls.pop(index))
    return with_calls(changed(label, tool_results=[one for one in label.tool_results if one is not result]), calls)


def with_call(label: Label, subject: LabelContext, call: ExpectedCall) -> Label:
    if call.name in label.ignore_tools and label.match != "superset":
        label = _loosened(label, subject)
    allowed = changed(
        label,
        forbidden_tools=[tool for tool in label.forbidden_tools if tool != call.name],
        ignore_tools=[tool for tool in label.ignore_tools if tool != call.name],
    )
    return with_calls(allowed, [*label.expected_calls, call])


def _loosened(label: Label, subject: LabelContext) -> Label:
    """Trade "no other calls" for a limit on each tool in play, so that a look-up can be expected and stay free."""
    called = [call.name for place, (_, call, _) in subject.calls.items() if place.turn >= subject.focus]
    in_play = dict.fromkeys([*(call.name for call in label.expected_calls), *called])
    loose = changed(label, match="superset", ignore_tools=[], expected_tools=label.expected_tools or None)
    for tool in in_play:
        if tool not in (*label.ignore_tools, *label.forbidden_tools):
            loose = _limited(loose, tool)
    return loose


def _limited(label: Label, tool: str) -> Label:
    others = [rule for rule in label.invariants if not (is_limit(rule) and rule.tool == tool)]
    return with_calls(changed(label, invariants=[*others, _limit(tool, 0)]), label.expected_calls)


def forbidding(label: Label, tool: str) -> Label:
    for index in reversed([at for at, call in enumerate(label.expected_calls) if call.name == tool]):
        label = without_call(label, index)
    return changed(_unmarked_tool(label, tool), forbidden_tools=list(dict.fromkeys([*label.forbidden_tools, tool])))


def _unmarked_tool(label: Label, tool: str) -> Label:
    return changed(
        label,
        forbidden_tools=[name for name in label.forbidden_tools if name != tool],
        invariants=[rule for rule in label.invariants if not (is_limit(rule) and rule.tool == tool)],
    )


def _reaching(label: Label, subject: LabelContext, place: Place) -> Label:
    """To say anything about a call in a later turn, the test has to go on to that turn."""
    if place.turn <= last_turn(label, subject):
        return label
    return changed(label, followups=subject.followups_to(place.turn))


def _as_expected(call: ToolCall) -> ExpectedCall:
    return ExpectedCall(name=call.name, args=call.args if isinstance(call.args, dict) and call.args else None)


def mark(label: Label, subject: LabelContext, place: Place, wanted: Mark) -> Label:
    """Giving a call the mark that it has takes the mark off."""
    call, label = subject.call_at(place).call, _reaching(label, subject, place)
    present, paired = marks_of(label, subject).get(place), _pairs(label, subject).get(place)
    if paired is not None:
        label = without_call(label, paired)
    if wanted == present and wanted == "right":
        return label
    if wanted == present and (unmarked := _unmarked_tool(label, call.name)) != label:
        return unmarked
    if wanted == "right":
        return with_call(label, subject, _as_expected(call))
    return (
        forbidding(label, call.name) if wanted == "forbidden" else _limited(_unmarked_tool(label, call.name), call.name)
    )


def correcting(label: Label, subject: LabelContext, place: Place) -> tuple[Label, int]:
    """The label with an expected call to stand for this one, and the index of that call."""
    call, label = subject.call_at(place).call, _reaching(label, subject, place)
    pairs = _pairs(label, subject)
    unmet = (i for i, one in enumerate(label.expected_calls) if one.name == call.name and i not in pairs.values())
    index = pairs.get(place, next(unmet, None))
    if index is None:
        label, index = with_call(label, subject, _as_expected(call)), len(label.expected_calls)
    # An agent that made both the wrong change and the right one must still fail. A second look-up does no harm.
    if label.match == "superset" and subject.effects.changes(call.name):
        alike = [p for p, (_, other, _) in subject.calls.items() if other.name == call.name and p.turn >= subject.focus]
        label = _limited(label, call.name) if all(p == place or p in pairs for p in alike) else label
    return label, index
