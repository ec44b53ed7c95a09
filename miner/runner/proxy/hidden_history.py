"""Puts the calls and results that the agent never saw back into its later requests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from collector.messages.payloads import request_messages
from collector.messages.reader import read_messages
from miner.runner.proxy.protocols.base import AnsweredCall, ModelProtocol, Object
from schemas.jsontext import Json
from schemas.trajectory import ToolCall

_QUOTE_CHARS = 20  # a shorter text turns up in others by chance


class PromptItem(NamedTuple):
    """What an item of a history says, in any protocol."""

    role: str
    text: str
    calls: list[ToolCall]
    answers: set[str | None]  # the ids of the calls whose results it holds

    @classmethod
    def of(cls, item: Json) -> "PromptItem":
        messages = read_messages([item])
        role = messages[0].role if messages else "assistant"  # reasoning, or a reference to a stored reply
        text = _plain(" ".join(message.content or "" for message in messages if message.role != "tool"))
        calls = [call for message in messages for call in message.tool_calls]
        return cls(role, text, calls, {message.call_id for message in messages if message.role == "tool"})

    def mentions(self, call: ToolCall) -> bool:
        if call.id:
            return call.id in self.answers or any(call.id == own.id for own in self.calls)
        return any((call.name, call.args) == (own.name, own.args) for own in self.calls)


class Prompt:
    """A request as the agent sent it."""

    def __init__(self, protocol: ModelProtocol, body: Object, tools: set[str]) -> None:
        self.protocol, self.tools, self.items = protocol, tools, protocol.items(body)
        self.entries = [PromptItem.of(item) for item in self.items]
        messages = request_messages(body, plain=True) or []
        self.instructions = _plain(" ".join(each.content or "" for each in messages if each.role == "system"))
        self.question = max(self.where(lambda entry: entry.role == "user"), default=None)

    def where(self, fits: Callable[[PromptItem], bool]) -> list[int]:
        return [index for index, entry in enumerate(self.entries) if fits(entry)]

    def reply_around(self, index: int) -> tuple[int, int]:
        """Where the reply starts and ends that an item is part of, or that it answers."""
        while index and self.entries[index].role == "tool":
            index -= 1
        start = end = index
        while start and self.entries[start - 1].role == "assistant":
            start -= 1
        while end < len(self.entries) and self.entries[end].role == "assistant":
            end += 1
        return start, end


class ToolRound(NamedTuple):
    """A reply of the model, and the proxy's answers to its calls."""

    said: list[Json]
    answers: list[AnsweredCall]


@dataclass
class AgentRequest:
    """What happened between one of the agent's requests and its reply."""

    prompt: Prompt
    rounds: list[ToolRound] = field(default_factory=list)
    mixed: ToolRound | None = None  # a last reply, of whose calls the agent got only some
    passed: list[ToolCall] = field(default_factory=list)
    reply: str | None = None
    finished: bool = False

    def hidden(self, protocol: ModelProtocol, *, with_mixed: bool) -> list[Json]:
        items: list[Json] = []
        for said, answers in self.rounds:
            own = protocol is self.prompt.protocol
            items += [*said, *protocol.results(answers)] if own else _restated(protocol, answers)
        return items + (_restated(protocol, self.mixed.answers) if self.mixed and with_mixed else [])


class HiddenHistory:
    """Exchanges are found again by what was said, so the agent may restart, reword its replies or drop old turns."""

    def __init__(self) -> None:
        self.exchanges: list[AgentRequest] = []

    def recall(self, prompt: Prompt, *, kept_upstream: bool) -> list[Json]:
        """The request's items, with the earlier calls and results that belong among them."""
        if kept_upstream:
            return self._with_owed(prompt)
        # A request that holds a hand-over or an earlier reply is part of the conversation, whichever agent makes it.
        follows = any(_passed_at(e, prompt) is not None or _reply_at(e, prompt) is not None for e in self.exchanges)
        before: dict[int, list[Json]] = {}
        whole: dict[int, tuple[int, ToolRound]] = {}
        for exchange in self.exchanges:
            if not (exchange.rounds or exchange.mixed):
                continue
            if (index := _passed_at(exchange, prompt)) is not None and _can_restore(exchange, prompt):
                start, end = prompt.reply_around(index)
                before.setdefault(start, []).extend(exchange.hidden(prompt.protocol, with_mixed=False))
                whole |= {start: (end, exchange.mixed)} if exchange.mixed else {}
            elif placed := _place(exchange, prompt, follows=follows):
                before.setdefault(placed[0], []).extend(placed[1])
        items = list(prompt.items)
        for start in sorted(before, reverse=True):
            if start in whole:
                end, (said, answers) = whole[start]
                items[start:] = [*said, *prompt.protocol.join(prompt.protocol.results(answers), items[end:])]
            items[start:start] = before[start]
        return items

    def _with_owed(self, prompt: Prompt) -> list[Json]:
        """The provider's copy of a mixed reply still waits for the proxy's results."""
        for exchange in reversed(self.exchanges):
            if exchange.mixed and _passed_at(exchange, prompt) is not None:
                return prompt.protocol.join(prompt.protocol.results(exchange.mixed.answers), prompt.items)
        return prompt.items


def _can_restore(exchange: AgentRequest, prompt: Prompt) -> bool:
    """Whether the model's own reply can stand in for the agent's copy, leaving no call unanswered."""
    return prompt.protocol is exchange.prompt.protocol and all(
        any(entry.mentions(call) for entry in prompt.entries) for call in exchange.passed
    )


def _place(exchange: AgentRequest, prompt: Prompt, *, follows: bool) -> tuple[int, list[Json]] | None:
    """Where an exchange goes, and as which items. None if the request has nothing to do with it."""
    hidden = exchange.hidden(prompt.protocol, with_mixed=True)
    for index in (_passed_at(exchange, prompt), _reply_at(exchange, prompt)):
        if index is not None:
            return prompt.reply_around(index)[0], hidden
    if (index := _retold_at(exchange, prompt)) is not None:
        is_first = all(entry.role == "system" for entry in prompt.entries[:index])  # a history cannot start with calls
        return index + is_first, hidden
    if exchange.prompt.question is None or not (exchange.prompt.tools & prompt.tools or follows):
        return None
    if (index := _after_question(exchange, prompt)) is not None:
        return index, hidden
    if not (exchange.prompt.tools == prompt.tools and exchange.finished and _goes_on(exchange, prompt)):
        return None
    # The turn was dropped or summed up, so it is told again ahead of what is left.
    protocol, turn = prompt.protocol, [exchange.prompt.items[exchange.prompt.question], *hidden]
    turn += protocol.said(protocol.restate(exchange.reply, [])) if exchange.reply else []
    start = min(prompt.where(lambda entry: entry.role != "system"), default=0)
    return (start, turn) if protocol is exchange.prompt.protocol else None


def _find(exchange: AgentRequest, prompt: Prompt, fits: Callable[[PromptItem], bool], *, is_new: bool) -> int | None:
    """A conversation may say the same thing twice, so the earlier times are counted off."""
    earlier = len(exchange.prompt.where(fits)) - (not is_new)
    found = prompt.where(fits)
    if len(found) > earlier:
        return found[earlier]
    is_trimmed = prompt.entries[: len(exchange.prompt.entries)] != exchange.prompt.entries
    return found[-1] if found and is_trimmed else None


def _passed_at(exchange: AgentRequest, prompt: Prompt) -> int | None:
    return _find(exchange, prompt, lambda entry: any(map(entry.mentions, exchange.passed)), is_new=True)


def _retold_at(exchange: AgentRequest, prompt: Prompt) -> int | None:
    """Some frameworks tell the next agent of a hand-over in prose."""
    names = [call.name for call in exchange.passed if call.name in exchange.prompt.tools]

    def fits(entry: PromptItem) -> bool:
        return entry.role in ("user", "assistant") and any(name in entry.text for name in names)

    return _find(exchange, prompt, fits, is_new=True) if prompt.tools else None


def _reply_at(exchange: AgentRequest, prompt: Prompt) -> int | None:
    """A router or a title writer may be shown the replies too, but it has no tools and other instructions."""
    if not (reply := _plain(exchange.reply or "")):
        return None
    if not prompt.tools and not (prompt.instructions and prompt.instructions == exchange.prompt.instructions):
        return None
    return _find(exchange, prompt, lambda entry: entry.role == "assistant" and _alike(reply, entry.text), is_new=True)


def _after_question(exchange: AgentRequest, prompt: Prompt) -> int | None:
    """Where the reply to the exchange's question starts, however it was reworded."""
    question = exchange.prompt.entries[exchange.prompt.question or 0].text
    index = _find(exchange, prompt, lambda entry: entry.role == "user" and _alike(question, entry.text), is_new=False)
    if index is None:
        return None
    later = prompt.where(lambda entry: entry.role == "user")
    end = min((each for each in later if each > index), default=len(prompt.entries))
    if exchange.finished and end == len(prompt.entries) and (index + 1 == end or _is_repeat(exchange, prompt)):
        return None  # it is asked afresh
    return prompt.reply_around(end - 1)[0] if prompt.entries[end - 1].role == "assistant" else end


def _is_repeat(exchange: AgentRequest, prompt: Prompt) -> bool:
    return prompt.entries == exchange.prompt.entries


def _goes_on(exchange: AgentRequest, prompt: Prompt) -> bool:
    """Whether a request has history that came after the exchange. A sub-agent's next task has none."""
    reply, texts = _plain(exchange.reply or ""), [prompt.instructions, *(entry.text for entry in prompt.entries)]
    if len(reply) >= _QUOTE_CHARS and any(reply in text for text in texts):
        return True
    history = [entry for entry in prompt.entries[: prompt.question or 0] if entry.role != "system"]
    return any(entry not in exchange.prompt.entries for entry in history)


def _restated(protocol: ModelProtocol, answers: Sequence[AnsweredCall]) -> list[Json]:
    calls = [answer.asked.call.model_copy(update={"id": answer.result.call_id}) for answer in answers]
    candidate = protocol.restate(None, calls)
    again = [
        AnsweredCall(asked, answer.result) for asked, answer in zip(protocol.calls(candidate), answers, strict=True)
    ]
    return [*protocol.said(candidate), *protocol.results(again)]


def _plain(text: str) -> str:
    return " ".join(text.split())


def _alike(one: str, other: str) -> bool:
    """An agent may wrap a text in its own words, or cut it short."""
    short, long = sorted((one, other), key=len)
    return short == long or (len(short) >= _QUOTE_CHARS and short in long)
