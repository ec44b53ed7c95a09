"""What the trial used, against what it may."""

from miner.grading.graders.verdicts import decided, unscored
from miner.grading.transcript import TrialTranscript
from schemas.results import Check, Finding
from schemas.scenario import Scenario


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
