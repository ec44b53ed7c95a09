"""Sends a scenario's turns to the agent as JSON lines, and reads its answers."""

import signal
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from collector.messages.openai_chat import chat_message
from miner.runner.plan import RunPlan
from miner.runner.process import MAX_OUTPUT_MIB, Deadline, Process, TimedOutError, TooMuchOutputError
from schemas.jsontext import Json, dumps, loads
from schemas.scenario import Scenario

_ANSWER_FIELDS = {"reply": str | None, "final_response": str | None, "messages": list, "steps": list}
_LINGER_SECONDS = 5
_NOT_THE_AGENT = {75: "reported that its environment failed", 126: "could not be started", 127: "could not be started"}


@dataclass
class TurnAnswer:
    """What the agent printed for one turn."""

    user_message: str
    record: dict[str, Json] | None = None
    text: str | None = None  # its whole output, where that held no record
    ended_at: float = float("inf")

    @property
    def reply(self) -> str | None:
        stated: str | None = self.record.get("reply", self.record.get("final_response")) if self.record else None
        return stated

    @property
    def messages(self) -> list[Json]:
        """The turn's own messages. An agent may print the whole conversation."""
        messages: list[Json] = (self.record or {}).get("messages") or []
        asked = [i for i, each in enumerate(messages) if isinstance(each, dict) and _is_user_text(each)]
        return messages[asked[-1] + 1 :] if asked else messages


@dataclass
class AgentOutput:
    answers: list[TurnAnswer] = field(default_factory=list)  # one for each turn that was sent
    error: str | None = None  # the agent's own failure
    timed_out: bool = False
    harness_fault: str | None = None

    @property
    def declares_own_tools(self) -> bool:
        """Whether the agent says that its tools can do no harm."""
        return any(answer.record and answer.record.get("own_tools") is True for answer in self.answers)


def first_turn(scenario: Scenario, about: dict[str, Json]) -> dict[str, Json]:
    """What the agent is told. It never sees the expectations."""
    history = [chat_message(message) for message in scenario.history]
    return {"input": scenario.input, "history": history, "context": scenario.context, "turn": 1, **about}


def send_turns(
    turn: dict[str, Json],
    followups: list[str],
    start: Callable[[int], Process],
    new_traceparent: Callable[[], str],
    plan: RunPlan,
    deadline: Deadline,
) -> AgentOutput:
    """Send the first turn and each follow-up, until the agent fails or has answered all."""
    output, waiting = AgentOutput(), list(followups)
    with ExitStack() as running:
        process = running.enter_context(start(1))
        try:
            while True:
                last = plan.process_per_turn or not waiting
                output.answers.append(answer := TurnAnswer(turn["input"]))
                process.send(dumps(turn).encode() + b"\n", last=last)
                _read_answer(process, answer, deadline)
                if last or not answer.record:
                    # Exiting is an answer only from a process that was asked one thing.
                    answered = bool(answer.record) or plan.process_per_turn or not followups
                    _wait_for_exit(process, output, deadline, answered=answered)
                if not waiting or output.error or output.harness_fault:
                    break
                turn = _next_turn(turn, answer, waiting.pop(0)) | {"traceparent": new_traceparent()}
                if plan.process_per_turn:
                    running.close()
                    process = running.enter_context(start(turn["turn"]))
        except TimedOutError:
            output.error, output.timed_out = f"the agent timed out after {plan.timeout:g} s", True
            if waiting and not plan.process_per_turn:
                output.error += " (if it reads its input to the end or prints plain text, use --process-per-turn)"
        except TooMuchOutputError:
            output.error = f"the agent wrote more than {MAX_OUTPUT_MIB} MiB of output"
    return output


def _read_answer(process: Process, answer: TurnAnswer, deadline: Deadline) -> None:
    """Read until the agent prints a record or exits. Other lines are its log, unless no record comes."""
    printed = bytearray()
    for line in process.lines(deadline):
        if record := _record(line):
            answer.record = record
            break
        printed += line
    else:
        answer.record = _record(printed)  # one object over several lines
        answer.text = None if answer.record else printed.decode("utf-8-sig", "replace").strip() or None
    answer.ended_at = time.monotonic()


def _record(line: bytes | bytearray) -> dict[str, Json] | None:
    if b"{" not in line:
        return None
    try:
        value = loads(line.decode("utf-8-sig", "replace"))
    except ValueError:
        return None
    if not isinstance(value, dict):
        return None
    # A JSON log line may well have `steps: 3`.
    fits = [isinstance(value[name], kind) for name, kind in _ANSWER_FIELDS.items() if name in value]
    return value if fits and all(fits) else None


def _wait_for_exit(process: Process, output: AgentOutput, deadline: Deadline, *, answered: bool) -> None:
    try:
        code = process.wait(replace(deadline, at=time.monotonic() + _LINGER_SECONDS))
    except TimedOutError:
        return  # it has answered, and something such as an open socket keeps it up
    said = f": {words}" if (words := process.stderr_tail()) else ""
    if code in _NOT_THE_AGENT:
        output.harness_fault = f"the agent {_NOT_THE_AGENT[code]} (exit code {code}){said}"
    elif code:
        how = f"was killed ({signal.strsignal(-code)})" if code < 0 else f"exited with code {code}"
        output.error, output.answers[-1].text = f"the agent {how}{said}", None
    elif not answered:
        output.harness_fault = (
            "the agent exited before it answered every follow-up. "
            'Have it print a line such as {"reply": "..."} for each line of its input, or use --process-per-turn'
        )


def _next_turn(turn: dict[str, Json], answer: TurnAnswer, followup: str) -> dict[str, Json]:
    said = answer.messages or [{"role": "assistant", "content": answer.reply or answer.text}]
    history = [*turn["history"], {"role": "user", "content": turn["input"]}, *said]
    return {**turn, "input": followup, "history": history, "turn": turn["turn"] + 1}


def _is_user_text(message: dict[str, Json]) -> bool:
    # Some providers carry tool results in a user message.
    parts = message["content"] if isinstance(message.get("content"), list) else []
    carries_results = any(isinstance(part, dict) and part.get("type") == "tool_result" for part in parts)
    return message.get("role") == "user" and not carries_results
