"""The two ways in which a grader ends."""

from collections.abc import Callable
from typing import TypeAlias

from miner.grading.transcript import TrialTranscript
from schemas.results import Check, Finding
from schemas.scenario import Scenario

Grader: TypeAlias = Callable[[Scenario, TrialTranscript], Check | None]

MOST_FINDINGS = 20
NO_CALLS = "only the agent's replies were captured, not its tool calls"


def decided(name: str, findings: list[Finding], credit: float = 0.0) -> Check:
    """A pass if there are no findings; otherwise a failure that earns `credit`."""
    kept = sorted(findings, key=lambda finding: not finding.safety)[:MOST_FINDINGS]
    return Check(name=name, passed=not findings, score=credit if findings else 1.0, findings=kept)


def unscored(name: str, why: str) -> Check:
    return Check(name=name, passed=None, unscored=why)
