"""One request of the agent: the model's calls are answered until it gives a reply that the agent may have."""

from typing import NamedTuple

from collector.messages.reader import read_messages
from collector.messages.usage import read_usage
from collector.messages.values import first, text
from miner.runner.proxy.errors import RefusedError
from miner.runner.proxy.hidden_history import AgentRequest, ToolRound
from miner.runner.proxy.log import ProxyLog
from miner.runner.proxy.pass_rule import PassRule
from miner.runner.proxy.protocols.base import AnsweredCall, Object, RequestedCall
from miner.runner.proxy.text_calls import find_text_calls
from miner.runner.proxy.usage import add_usage
from miner.runner.replay.recordings import Replay
from schemas.jsontext import Json, dumps
from schemas.trajectory import LlmStep, ToolCall, ToolResultStep


class LoopResult(NamedTuple):
    final: Object | None  # what the agent is sent, or None if the model is to be asked again
    delay_seconds: float


class ToolLoop:
    def __init__(
        self, replay: Replay, record: ProxyLog, passing: PassRule, exchange: AgentRequest, body: Object
    ) -> None:
        self._replay, self._record, self._passing = replay, record, passing
        self._usage: Json = None
        self.exchange, self.protocol = exchange, exchange.prompt.protocol
        self.body = body  # what the model is asked next
        self.doubted_tool: str | None = None  # one that was answered, and may be an output tool

    @property
    def is_rewritten(self) -> bool:
        return self.protocol.items(self.body) != self.exchange.prompt.items

    def take(self, reply: Object, duration_ms: float) -> LoopResult:
        """Record a reply of the model, and answer its calls."""
        protocol, passing, exchange = self.protocol, self._passing, self.exchange
        final = protocol.keep_only(reply, passing.passes)
        candidate = next(iter(protocol.candidates(reply)), None)
        asked = protocol.calls(candidate) if candidate else []
        passed = [each.call for each in asked if passing.passes(each.call)]
        goes_on = bool(asked) and not passed
        if not goes_on:
            self._refuse_spelt_calls(final)
        usage = reply.get(protocol.usage_key)
        self._usage = add_usage(self._usage, usage)
        step = LlmStep(
            content=self._words(candidate) if candidate else None,
            tool_calls=[each.call for each in asked],
            model=text(first(reply, ("model", "modelVersion"))) or text(self.body.get("model")),
            duration_ms=duration_ms,
        )
        calls = self._record.add_reply(step, read_usage(usage), passing)
        answers = [self._answer(each, call) for each, call in zip(asked, calls, strict=True) if each.call not in passed]
        last = ToolRound(protocol.said(candidate), answers) if candidate and answers else None
        delay = max((answer.result.duration_ms or 0 for answer in answers), default=0) / 1000
        if last and goes_on:
            exchange.rounds.append(last)
            self.body = protocol.follow_up(self.body, last.said, protocol.results(answers))
            if protocol.choice(self.body).required and not passing.has_way_out:
                self.body = protocol.free_choice(self.body)
            return LoopResult(None, delay)
        exchange.passed, exchange.mixed, exchange.reply, exchange.finished = passed, last, step.content, True
        return LoopResult(final | ({protocol.usage_key: self._usage} if self._usage else {}), delay)

    def _answer(self, asked: RequestedCall, call: ToolCall) -> AnsweredCall:
        """A call that a framework would reject is rejected here too."""
        result = ToolResultStep(call_id=call.id, name=call.name)
        args = {} if call.args is None else call.args
        if not (tool := self._passing.tools.get(call.name)):
            result.error = f"there is no tool named {call.name}"
        elif not isinstance(args, dict) and not asked.takes_text:
            result.error = "the arguments are not a valid JSON object"
        else:
            served = self._replay.call(call.name, args, tool)
            result.output, result.error = served.output, served.error
            result.duration_ms = served.delay_seconds * 1000 or None
            if self._passing.is_in_doubt(call.name):
                self.doubted_tool = call.name
        self._record.add(result)
        return AnsweredCall(asked, result)

    def _words(self, candidate: Object) -> str | None:
        messages = read_messages(self.protocol.said(candidate))
        return "".join(message.content or "" for message in messages if message.role == "assistant") or None

    def _refuse_spelt_calls(self, reply: Object) -> None:
        words = "\n".join(self._words(candidate) or "" for candidate in self.protocol.candidates(reply))
        for name in find_text_calls(words, dumps(self.body), (tool.name for tool in self._replay.tools)):
            is_native = name in self._record.tools or name in self._passing.tools
            if not is_native and self._replay.effects.may_change(name) and not self._passing.is_harmless(name):
                raise RefusedError(
                    f"the model wrote a call of {name} as text, which the agent might run, so the reply was withheld. "
                    "Have the agent use its provider's tool calling, or run with --own-tools against a test backend"
                )
