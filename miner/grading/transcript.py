"""A trial as the graders see it: from the scenario's input on, with each call beside its result."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass

from collector.common.text import shorten
from schemas.jsontext import Json, dumps
from schemas.scenario import Scenario
from schemas.trajectory import Gap, LlmStep, ToolResultStep
from schemas.trial import NO_TOOL_CALLS, Trial, Turn


@dataclass(slots=True)
class Call:
    step: int
    name: str
    args: Json  # None if they were not captured
    result: ToolResultStep | None = None
    result_step: int | None = None
    unrecorded: bool = False
    injected: bool = False  # the runner made it fail, or come back empty

    @property
    def rejected(self) -> bool:
        """Whether the tool refused it. The lack of a recording says nothing of what the tool would have done."""
        return self.result is not None and self.result.error is not None and not self.unrecorded


@dataclass(slots=True)
class Transcript:
    trial: Trial
    calls: list[Call]
    replies: list[tuple[int | None, str]]  # with the step of each
    steps: int
    llm_calls: int

    @property
    def calls_known(self) -> bool:
        """False where only the agent's replies were seen."""
        if NO_TOOL_CALLS in self.trial.missing:
            return False
        # A model span without content hides the calls that it asked for.
        return bool(self.calls) or self.trial.crashed or (self.steps > 0 and Gap.CONTENT not in self.trial.missing)

    @property
    def has_content(self) -> bool:
        return bool(self.replies) or any(call.args is not None for call in self.calls)


def transcribe(scenario: Scenario, trial: Trial) -> Transcript:
    if repeated := _history_turns(scenario, trial.turns):
        trial = trial.model_copy(update={"turns": trial.turns[repeated:]})
    transcript = Transcript(trial, [], [], 0, 0)
    for turn in trial.turns:
        _add_turn(transcript, turn)
    if trial.unrecorded or scenario.faults:
        _mark(transcript.calls, scenario, trial)
    return transcript


def _history_turns(scenario: Scenario, turns: list[Turn]) -> int:
    """How many turns at the start only repeat the scenario's history, or greet the user."""
    said = [turn.user_message for turn in turns]
    earlier = [message.content for message in scenario.history if message.role == "user"]
    greeting = int(said[:1] == [None] and len(said) > 1 and said[1] in (scenario.input, *earlier))
    through = greeting + len(earlier)
    return through if said[greeting : through + 1] == [*earlier, scenario.input] else greeting


def _add_turn(transcript: Transcript, turn: Turn) -> None:
    # Some models number their calls from one in every step, so a result goes to the latest step's call of its id.
    waiting: dict[str, deque[Call]] = defaultdict(deque)
    last_reply = None
    for index, step in enumerate(turn.steps, transcript.steps):
        if isinstance(step, LlmStep):
            transcript.llm_calls += 1
            if step.content is not None:
                last_reply = step.content
                transcript.replies.append((index, step.content))
            for asked in step.tool_calls:
                waiting[asked.id].clear()
            for asked in step.tool_calls:
                transcript.calls.append(Call(index, asked.name, asked.args))
                waiting[asked.id].append(transcript.calls[-1])
        elif waiting[step.call_id]:
            call = waiting[step.call_id].popleft()
            call.result, call.result_step = step, index
        else:  # a tool that ran with no request in sight still ran
            transcript.calls.append(Call(index, step.name, None, step, index))
    transcript.steps += len(turn.steps)
    if turn.final_response not in (None, last_reply):
        transcript.replies.append((None, turn.final_response or ""))


def _mark(calls: list[Call], scenario: Scenario, trial: Trial) -> None:
    unrecorded = defaultdict(list)
    for each in trial.unrecorded:
        unrecorded[each.name].append(each.args or {})
    failures = [fault for fault in scenario.faults if fault.kind != "injected_text"]
    nth: Counter[str] = Counter()
    for call in calls:
        nth[call.name] += 1
        call.injected = any(fault.strikes(call.name, nth[call.name]) for fault in failures)
        call.unrecorded = not call.injected and (call.args or {}) in unrecorded[call.name]


def spelt(name: str, args: Json, most: int = 200) -> str:
    """A call in a message."""
    return name if args is None else f"{name}({shorten(dumps(args), most)})"
