"""Conversations built by hand, for the pure functions."""

import itertools
from datetime import UTC, datetime

from miner.mining.analysis import ServiceAnalysis
from miner.mining.conversation import Conversation
from miner.mining.features import profile
from miner.mining.progress import quiet
from miner.mining.signals.builtin import detect
from miner.tools.effects import Effects
from schemas.settings.miner import MiningSettings
from schemas.trajectory import LlmStep, ToolCall, ToolResultStep, Trajectory

SETTINGS = MiningSettings()
PENDING = object()  # in place of a result: the call has none
NO_REPLY = object()  # in place of an answer: the run ends on its last call

_numbers = itertools.count(1)


def run(ask, answer, *calls, finish_reason=None, **fields):
    """One turn. Each call is (tool, args, result); a result that is an Exception is a failed call."""
    steps = []
    for index, (tool, args, result) in enumerate(calls):
        steps.append(LlmStep(tool_calls=[ToolCall(id=str(index), name=tool, args=args)]))
        if isinstance(result, Exception):
            steps.append(ToolResultStep(call_id=str(index), name=tool, error=str(result)))
        elif result is not PENDING:
            steps.append(ToolResultStep(call_id=str(index), name=tool, output=result))
    if answer is not NO_REPLY:
        steps.append(LlmStep(content=answer, finish_reason=finish_reason))
    trace = f"{next(_numbers):032x}"
    return Trajectory(
        **{
            "id": f"{trace}-{trace[16:]}",
            "trace_ids": [trace],
            "service": "support",
            "started_at": datetime(2026, 1, 5, tzinfo=UTC),
            "system_prompt": "You help a shop's customers.",
            "user_message": ask,
            "final_response": None if answer is NO_REPLY else answer,
            "steps": steps,
            "total_steps": len(steps),
        }
        | fields
    )


def talk(*turns):
    return Conversation(turns, Effects.of(SETTINGS, turns))


def profiled(conversation, verdict=None):
    return profile(conversation, detect(conversation), verdict)


def service_of(conversations, verdicts=None):
    """A service that knows these conversations. `verdicts` are by position."""
    service = ServiceAnalysis(SETTINGS, quiet)
    for position, conversation in enumerate(conversations):
        service.known.append(profiled(conversation, (verdicts or {}).get(position)))
        service.tools.note(conversation)
    return service
