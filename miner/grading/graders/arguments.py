"""Whether each call's arguments were ones that its tool could take."""

import re
from collections.abc import Iterator

from miner.grading.graders.checks import NO_CALLS, decided, unscored
from miner.grading.transcript import TrialCall, TrialTranscript
from miner.tools.json_match import format_value
from miner.tools.schema import find_violation, is_checkable
from schemas.jsontext import Json
from schemas.results import Check, Finding
from schemas.scenario import Scenario

# A refusal that the same arguments might not meet a moment later.
_TRANSIENT_ERROR = re.compile(
    r"time[d ]*out|rate.?limit|too many requests|service unavailable|temporar|connection (?:re|err|abort)"
    r"|internal (?:server )?error|bad gateway|(?:http|status|code|error)\W{0,3}(?:429|50[0-4])\b",
    re.IGNORECASE,
)


def valid_args(scenario: Scenario, transcript: TrialTranscript) -> Check | None:
    if not scenario.valid_args:
        return None
    if not transcript.calls_known:
        return unscored("valid_args", NO_CALLS)
    verdicts = list(_verdicts(scenario, transcript))
    findings = [verdict for verdict in verdicts if verdict]
    if not findings and len(verdicts) < len(transcript.calls):
        return unscored("valid_args", "some calls have no captured arguments, or neither a schema nor a result")
    return decided("valid_args", findings, 1 - len(findings) / len(verdicts) if findings else 1.0)


def argument_validity(scenario: Scenario, transcript: TrialTranscript) -> float | None:
    """The share of valid calls among those that can be told."""
    verdicts = list(_verdicts(scenario, transcript))
    return verdicts.count(None) / len(verdicts) if verdicts else None


def _verdicts(scenario: Scenario, transcript: TrialTranscript) -> Iterator[Finding | None]:
    """For each call that can be told: what is wrong with it, or None."""
    # The tools that the agent was really offered come last, so that they stand.
    schemas = {tool.name: tool.parameters for tool in (*scenario.tools, *(transcript.trial.tools or ()))}
    for call in transcript.calls:
        schema = schemas.get(call.name)
        checked = bool(schema) and call.args is not None and is_checkable(schema)
        if problem := _problem(call, schema if checked else None):
            yield Finding(expected=f"valid arguments for {call.name}", actual=problem, step=call.step)
        elif call.args is not None and (checked or (call.result and call.result.error is None)):
            yield None


def _problem(call: TrialCall, schema: Json) -> str | None:
    if isinstance(call.args, str) and call.args.lstrip().startswith("{"):
        return f"they are not valid JSON: {format_value(call.args)}"
    if schema and (problem := find_violation(schema, call.args)):
        return problem
    error = call.result.error if call.result and call.rejected and not call.injected else None
    if error is not None and not _TRANSIENT_ERROR.search(error[:500]):
        return f"the tool rejected them: {' '.join(error[:200].split())}"
    return None
