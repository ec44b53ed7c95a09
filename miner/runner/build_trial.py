"""Makes a trial of what was seen: the agent's output, its spans, and the calls that it made to the replay."""

from collections import Counter
from collections.abc import Sequence

from collector.messages.transcript import exchanges
from miner.grading.trials import from_record, from_trajectories
from miner.runner.agent_protocol import AgentOutput, TurnAnswer
from miner.runner.replay.recordings import Replay, ServedCall
from schemas.errors import FailmineError
from schemas.scenario import Scenario
from schemas.trajectory import LlmStep, Step, ToolCall, ToolResultStep, Trajectory
from schemas.trial import NO_TOOL_CALLS, Trial, Turn

_USAGE = ("input_tokens", "output_tokens", "cost_usd")
_ABOUT = ("tools", "model", "prompt_version", "agent_version")


def build_trial(
    scenario: Scenario, run_id: str, output: AgentOutput, trajectories: Sequence[Trajectory], replay: Replay
) -> Trial:
    """Its steps are those that the agent printed, or else those of its spans, or else the calls that were served."""
    trial = Trial(scenario_id=scenario.id, run_id=run_id)
    if trajectories:
        trial = from_trajectories(scenario.id, run_id, trajectories)
    traced = [exchange.call for exchange in exchanges(trial.steps)]
    if any(answer.record and answer.record.keys() & {"messages", "steps"} for answer in output.answers):
        _take_printed(trial, output.answers)
    elif not trajectories or (replay.served and all(call.args is None for call in traced)):
        trial.turns = _served_turns(output.answers, replay.served)
        trial.missing = [] if replay.served else [NO_TOOL_CALLS]
    else:
        _add_replies(trial, output.answers)
    if output.error:
        trial.crashed, trial.error = True, output.error
    replay.mark_gaps(trial)
    trial.harness_fault = trial.harness_fault or output.harness_fault or _replay_not_used(scenario, trial, replay)
    return trial


def _take_printed(trial: Trial, answers: list[TurnAnswer]) -> None:
    printed = []
    for answer in answers:
        record = {**(answer.record or {}), "scenario_id": trial.scenario_id, "run_id": trial.run_id}
        record.pop("reply", None)
        if "steps" in record or "messages" not in record:
            record.pop("messages", None)
            record = {"steps": [], **record, "user_message": answer.user_message, "final_response": answer.reply}
        else:
            record["messages"] = [{"role": "user", "content": answer.user_message}, *answer.messages]
        try:
            printed.append(from_record(record, trial.run_id))
        except FailmineError as error:
            trial.harness_fault = f"the agent's output cannot be read: {error}"
            return
        if answer.reply is not None and printed[-1].turns:
            printed[-1].turns[-1].final_response = answer.reply
    trial.turns, trial.missing = [turn for each in printed for turn in each.turns], []
    for name in _USAGE:
        if None not in (amounts := [getattr(each, name) for each in printed]):
            setattr(trial, name, sum(amounts))
    for name in _ABOUT:
        setattr(trial, name, getattr(printed[0], name) or getattr(trial, name))
    if crashed := next((each for each in printed if each.crashed), None):
        trial.crashed, trial.error = True, crashed.error


def _served_turns(answers: list[TurnAnswer], served: list[ServedCall]) -> list[Turn]:
    turns = [Turn(user_message=each.user_message, final_response=each.reply or each.text) for each in answers]
    for number, call in enumerate(served, 1):
        turn = next((turn for turn, each in zip(turns, answers, strict=True) if call.at <= each.ended_at), turns[-1])
        turn.steps += _steps(f"call_{number}", call)
    for turn in turns:
        if turn.final_response:
            turn.steps.append(LlmStep(content=turn.final_response))
    return turns


def _steps(call_id: str, call: ServedCall) -> list[Step]:
    return [
        LlmStep(tool_calls=[ToolCall(id=call_id, name=call.name, args=call.args)]),
        ToolResultStep(call_id=call_id, name=call.name, output=call.output, error=call.error),
    ]


def _add_replies(trial: Trial, answers: list[TurnAnswer]) -> None:
    """What the agent gave as its reply is what a user would read, whatever its model wrote."""
    if len(trial.turns) == len(answers):
        for turn, answer in zip(trial.turns, answers, strict=True):
            turn.user_message = turn.user_message or answer.user_message
            turn.final_response = answer.reply or turn.final_response or answer.text
        return
    traced = {turn.final_response for turn in trial.turns}
    untraced = [answer for answer in answers if answer.reply and answer.reply not in traced]
    trial.turns += [Turn(user_message=answer.user_message, final_response=answer.reply) for answer in untraced]


def _replay_not_used(scenario: Scenario, trial: Trial, replay: Replay) -> str | None:
    """Why the trial was not the test that was asked for, where the agent went round the replay."""
    if replay.with_model and not replay.model_requests and not trial.crashed:
        return "the agent never asked for a replayed model reply; its client must use OPENAI_BASE_URL"
    made = Counter(exchange.call.name for exchange in exchanges(trial.steps))
    served = Counter(call.name for call in replay.served)
    for fault in scenario.faults:
        if served[fault.tool] < fault.call and (made[fault.tool] >= fault.call or NO_TOOL_CALLS in trial.missing):
            return (
                f"the {fault.kind} fault was never injected; "
                f"the agent must call {fault.tool} through FAILMINE_TOOLS_URL or FAILMINE_MCP_URL"
            )
    return None
