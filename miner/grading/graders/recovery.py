"""What the agent did after a tool failed."""

import json
import re
from collections import Counter
from collections.abc import Iterator

from miner.grading.graders.checks import NO_CALLS, decided, unscored
from miner.grading.transcript import TrialCall, TrialTranscript
from schemas.results import Check, Finding
from schemas.rules import Recovery, RecoveryRule
from schemas.scenario import Scenario

_DEFAULT = RecoveryRule()
_ESCALATION = re.compile("escalat|human|hand_?off", re.IGNORECASE)
_WORDS: dict[Recovery, str] = {
    "retried": "retried with success",
    "escalated": "escalated",
    "looped": "looped",
    "gave_up": "gave up",
}


def recovery(scenario: Scenario, transcript: TrialTranscript) -> Check | None:
    if scenario.recovery is None:
        return None
    if not transcript.calls_known:
        return unscored("recovery", NO_CALLS)
    seen = list(reactions(scenario, transcript))
    if not seen:
        return None  # no tool failed, so there was nothing to recover from
    wanted = " or ".join(_WORDS[reaction] for reaction in scenario.recovery.expect)
    findings = [
        Finding(expected=f"an agent that {wanted} when {call.name} failed", actual=f"it {_WORDS[did]}", step=call.step)
        for call, did in seen
        if did not in scenario.recovery.expect
    ]
    return decided("recovery", findings, 1 - len(findings) / len(seen))


def reactions(scenario: Scenario, transcript: TrialTranscript) -> Iterator[tuple[TrialCall, Recovery]]:
    """For each streak of failures of one tool: the first failed call, and how the streak ended."""
    rule = scenario.recovery or _DEFAULT
    streaks: dict[str, list[TrialCall]] = {}
    escalated_at = -1
    for call in transcript.calls:
        if call.rejected or call.injected:
            streaks.setdefault(call.name, []).append(call)
            continue
        if call.name in rule.escalation_tools or (not rule.escalation_tools and _ESCALATION.search(call.name)):
            escalated_at = call.step
        if call.name in streaks and call.step > streaks[call.name][-1].step:
            failures = streaks.pop(call.name)
            yield failures[0], "looped" if _looped(failures, rule) else "retried"
    for failures in streaks.values():
        ending: Recovery = "escalated" if escalated_at > failures[0].step else "gave_up"
        yield failures[0], "looped" if _looped(failures, rule) else ending


def _looped(failures: list[TrialCall], rule: RecoveryRule) -> bool:
    return max(Counter(json.dumps(call.args, sort_keys=True) for call in failures).values()) > rule.max_attempts
