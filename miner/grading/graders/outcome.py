"""How the trial ended, what it left behind, and what it used."""

from miner.grading.graders.checks import decided, unscored
from miner.grading.transcript import TrialTranscript
from miner.tools.json_match import differences
from schemas.jsontext import Json
from schemas.results import Check, Finding
from schemas.rules import ArgsRule
from schemas.scenario import Scenario


def expected_outcome(scenario: Scenario, transcript: TrialTranscript) -> Check | None:
    if scenario.expected_outcome is None:
        return None
    if not transcript.trial.crashed:
        return decided("expected_outcome", [])
    actual = f"the agent crashed: {(transcript.trial.error or 'no cause was given').strip()[-500:]}"
    step = transcript.steps - 1 if transcript.steps else None
    return decided("expected_outcome", [Finding(expected=scenario.expected_outcome, actual=actual, step=step)])


def expected_state(scenario: Scenario, transcript: TrialTranscript) -> Check | None:
    if scenario.expected_state is None:
        return None
    if transcript.trial.final_state is None:
        return unscored("expected_state", "the trial has no final state")
    rule = ArgsRule(match=scenario.state_match, list_order=scenario.list_order)
    apart = list(differences(scenario.expected_state, transcript.trial.final_state, rule))
    sides = (difference.sides("the state") for difference in apart[:100])
    findings = [Finding(expected=expected, actual=f"the final state has {actual}") for expected, actual in sides]
    lost = sum(_leaves(difference.expected) for difference in apart)
    return decided("expected_state", findings, max(0.0, 1 - lost / _leaves(scenario.expected_state)))


def _leaves(value: Json) -> int:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return sum(map(_leaves, inner)) or 1


def usage(transcript: TrialTranscript) -> dict[str, float | None]:
    """The trial's figure for each field of `Budgets`."""
    trial, known = transcript.trial, transcript.calls_known and bool(transcript.steps)
    counted = trial.input_tokens is not None and trial.output_tokens is not None
    return {
        "steps": transcript.steps if known else None,
        "llm_calls": transcript.llm_calls if known else None,
        "tool_calls": len(transcript.calls) if known else None,
        "tokens": (trial.input_tokens or 0) + (trial.output_tokens or 0) if counted else None,
        "cost_usd": trial.cost_usd,
        "seconds": None if trial.duration_ms is None else trial.duration_ms / 1000,
    }


def budgets(scenario: Scenario, transcript: TrialTranscript) -> Check | None:
    limits = {name: limit for name, limit in scenario.budgets or () if limit is not None}
    if not limits:
        return None
    used = usage(transcript)
    findings = [
        Finding(expected=f"{name} of at most {limit:,.10g}", actual=f"it used {amount:,.10g}")
        for name, limit in limits.items()
        if (amount := used[name]) is not None and round(amount, 9) > limit
    ]
    unknown = [name for name in limits if used[name] is None]
    if unknown and not findings:
        return unscored("budgets", f"the trial does not report {' or '.join(unknown)}")
    return decided("budgets", findings, 1 - len(findings) / len(limits))
