"""Finds the look-ups that an agent's own tools answered and a scenario's recordings could not."""

from collections.abc import Iterator, Sequence

from collector.common.redaction.records import leaves
from collector.messages.transcript import exchanges
from miner.runner.record.stand_ins import StandIn, redact_like
from miner.runner.replay.recordings import Replay
from miner.tools.effects import Effects, hands_over
from schemas.jsontext import Json
from schemas.replay import RecordedResult
from schemas.scenario import Scenario
from schemas.settings import Settings
from schemas.trial import Trial


def missing_lookups(
    scenario: Scenario, trials: Sequence[Trial], settings: Settings, known: Sequence[StandIn] = ()
) -> list[RecordedResult]:
    """They are redacted, and there is one for each call. `known` are the stand-ins that export gave."""
    if scenario.faults:  # its results may have been tampered with
        return []
    effects = Effects(settings.mining, [*scenario.tools, *(tool for trial in trials for tool in trial.tools or ())])
    seen = [result for trial in trials for result in _lookups(trial, effects)]
    missing: list[RecordedResult] = []
    for result in redact_like(scenario, seen, settings.redaction, known):
        is_new = all((result.name, result.args) != (each.name, each.args) for each in missing)
        if is_new and Replay(scenario, effects).call(result.name, result.args).failure == "unrecorded":
            missing.append(result)
    return missing


def _lookups(trial: Trial, effects: Effects) -> Iterator[RecordedResult]:
    """Those that went through, and show nothing that the trial itself had changed."""
    refused = [(call.name, call.args) for call in trial.unrecorded]
    written: set[str] = set()
    for _, call, result in exchanges(trial.steps):
        if effects.may_change(call.name):
            written |= _values(call.args)
        elif result and result.error is None and result.output is not None and isinstance(call.args, dict):
            changed = not written.isdisjoint(_values([call.args, result.output]))
            if not changed and not hands_over(call.name) and (call.name, call.args) not in refused:
                yield RecordedResult(name=call.name, args=call.args, output=result.output)


def _values(value: Json) -> set[str]:
    return {leaf.text for leaf in leaves(value) if len(leaf.text) > 2}
