"""How the trial ended, and what it left behind."""

from miner.grading.graders.verdicts import decided, unscored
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
