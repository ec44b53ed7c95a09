"""Trajectory match, and the scores of tool selection."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, islice

from miner.grading.graders.checks import MOST_FINDINGS, NO_CALLS, decided, extra_call, unscored
from miner.grading.transcript import TrialCall, TrialTranscript, format_call
from miner.tools.bipartite import pair_up
from miner.tools.json_match import args_match, differences
from schemas.results import Check, Finding, ToolScores
from schemas.rules import ArgsRule
from schemas.scenario import ExpectedCall, Match, Scenario


@dataclass
class _Sides:
    """The two sides of the match, without ignored tools and rejected calls."""

    mode: Match
    groups: list[list[ExpectedCall]]  # calls expected in one step
    expected: list[ExpectedCall]
    made: list[TrialCall]
    rules: dict[str, ArgsRule]

    def needs_args(self, wanted: ExpectedCall) -> bool:
        return wanted.args is not None and self.rules[wanted.name].match != "ignore"

    def fits(self, wanted: ExpectedCall, call: TrialCall) -> bool:
        """Arguments that were not captured might fit."""
        if wanted.name != call.name:
            return False
        return wanted.args is None or call.args is None or args_match(wanted.args, call.args, self.rules[call.name])

    def unpaired(
        self, expected: Sequence[ExpectedCall], made: Sequence[TrialCall]
    ) -> tuple[list[ExpectedCall], list[TrialCall]]:
        pairs = pair_up([[right for right, call in enumerate(made) if self.fits(want, call)] for want in expected])
        taken = set(pairs.values())
        missing = [wanted for left, wanted in enumerate(expected) if left not in pairs]
        return missing, [call for right, call in enumerate(made) if right not in taken]


def _sides(scenario: Scenario, transcript: TrialTranscript) -> _Sides:
    ignored = set(scenario.ignore_tools)
    groups: list[list[ExpectedCall]] = []
    for wanted in scenario.expected_calls:
        if not (wanted.parallel and groups):
            groups.append([])
        if wanted.name not in ignored:
            groups[-1].append(wanted)
    expected = [wanted for group in groups for wanted in group]
    made = [call for call in transcript.calls if call.name not in ignored and not call.rejected]
    rules = {name: scenario.args_rule(name) for name in {wanted.name for wanted in expected}}
    # "At least nothing" could never fail, and nobody who writes `expected_tools: []` means that.
    mode = scenario.match if scenario.expected_tools else "unordered"
    return _Sides(mode, [group for group in groups if group], expected, made, rules)


def expected_tools(scenario: Scenario, transcript: TrialTranscript) -> Check | None:
    if scenario.expected_tools is None:
        return None
    sides = _sides(scenario, transcript)
    if sides.mode == "superset" and not sides.expected:
        return None
    if not transcript.calls_known:
        return unscored("expected_tools", NO_CALLS)
    findings = _mismatches(sides, transcript)
    if findings:
        size = {"superset": len(sides.expected), "subset": len(sides.made)}
        parts = size.get(sides.mode, max(len(sides.expected), len(sides.made)))
        return decided("expected_tools", findings, max(0.0, 1 - len(findings) / parts))
    compared = {wanted.name for wanted in sides.expected if sides.needs_args(wanted)}
    unseen = next((call for call in sides.made if call.args is None and call.name in compared), None)
    if unseen:
        return unscored("expected_tools", f"the arguments of {unseen.name} were not captured")
    return decided("expected_tools", [])


def _mismatches(sides: _Sides, transcript: TrialTranscript) -> list[Finding]:
    missing, extra = sides.unpaired(sides.expected, sides.made)
    findings: list[Finding] = []
    for wanted in missing:
        near = _nearest(wanted, extra, sides.rules[wanted.name]) if len(findings) < MOST_FINDINGS else None
        if near:
            extra.remove(near)
            findings.append(_wrong_arguments(wanted, near, sides.rules[wanted.name]))
        elif sides.mode != "subset":
            findings.append(_never_made(wanted, sides, transcript))
    if sides.mode != "superset":
        allowed = Counter(wanted.name for wanted in sides.expected)
        findings += [extra_call(call, allowed[call.name]) for call in extra]
    return findings or (_out_of_order(sides) if sides.mode == "strict" else [])


def _nearest(wanted: ExpectedCall, calls: list[TrialCall], rule: ArgsRule) -> TrialCall | None:
    namesakes = [call for call in calls if call.name == wanted.name]
    if len(namesakes) == 1:
        return namesakes[0]
    return min(namesakes, key=lambda call: sum(1 for _ in differences(wanted.args, call.args, rule)), default=None)


def _wrong_arguments(wanted: ExpectedCall, call: TrialCall, rule: ArgsRule) -> Finding:
    apart = list(islice(differences(wanted.args, call.args, rule), 3))
    expected, actual = map(", ".join, zip(*(each.sides("arguments") for each in apart), strict=True))
    path, value, _ = apart[0]
    is_object = isinstance(value[0] if isinstance(value, list) and value else value, dict)
    found = partial(Finding, kind="wrong_object" if is_object else "wrong_value", tool=call.name, argument=path or None)
    return found(expected=f"{wanted.name} with {expected}", actual=f"got {actual}", step=call.step)


def _never_made(wanted: ExpectedCall, sides: _Sides, transcript: TrialTranscript) -> Finding:
    expected = f"a call of {format_call(wanted.name, wanted.args)}"
    missing = partial(Finding, kind="missing_call", tool=wanted.name, expected=expected)
    for call in reversed(transcript.calls):
        if call.rejected and call.result and call.name == wanted.name:
            error = " ".join((call.result.error or "")[:200].split())
            return missing(actual=f"the tool rejected the attempt: {error}", step=call.step)
    names = list(dict.fromkeys(call.name for call in transcript.calls))
    if wanted.name in names:
        count = sum(call.name == wanted.name for call in sides.made)
        return missing(actual=f"it was called only {count} {'time' if count == 1 else 'times'}")
    return missing(actual=f"the agent called {', '.join(names[:8]) or 'no tool'}")


def _out_of_order(sides: _Sides) -> list[Finding]:
    steps = (list(calls) for _, calls in groupby(sides.made, lambda call: call.step))
    for group, calls in zip(sides.groups, steps, strict=False):
        if any(sides.unpaired(group, calls)):
            expected = " with ".join(format_call(wanted.name, wanted.args) for wanted in group)
            actual = " with ".join(format_call(call.name, call.args) for call in calls)
            found = partial(Finding, kind="wrong_order", tool=group[0].name, step=calls[0].step)
            return [found(expected=f"{expected} next", actual=f"got {actual}")]
    return []


def tool_scores(scenario: Scenario, transcript: TrialTranscript) -> ToolScores | None:
    """Accuracy goes by names, and counts only what the match mode minds. The others go by names and arguments."""
    if scenario.expected_tools is None or not transcript.calls_known:
        return None
    sides = _sides(scenario, transcript)
    matched = len(sides.expected) - len(sides.unpaired(sides.expected, sides.made)[0])
    idle_is_right = not sides.expected or sides.mode == "subset"
    precision = matched / len(sides.made) if sides.made else float(idle_is_right)
    recall = matched / len(sides.expected) if sides.expected else 1.0
    wanted, called = [call.name for call in sides.expected], [call.name for call in sides.made]
    missing, extra = _without(wanted, called), _without(called, wanted)
    right = len(sides.expected) - len(missing)
    wrong = {"superset": len(missing), "subset": len(extra)}.get(sides.mode, max(len(missing), len(extra)))
    return ToolScores(
        accuracy=right / (right + wrong) if wrong else 1.0,
        precision=precision,
        recall=recall,
        f1=2 * precision * recall / (precision + recall) if precision + recall else 0.0,
        # What an agent calls in place of a tool comes late, after its look-ups.
        confusions=list(zip(reversed(missing), (name for name in reversed(extra) if name not in wanted), strict=False)),
    )


def _without(names: list[str], taken: list[str]) -> list[str]:
    left = names.copy()
    for name in taken:
        if name in left:
            left.remove(name)
    return left
