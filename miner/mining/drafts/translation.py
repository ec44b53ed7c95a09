"""Restates the values and wording of one case's label in those of another case, or refuses."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import cached_property

from collector.common.function_words import FUNCTION_WORDS
from miner.documents.passages import passages_of
from miner.documents.words import MAX_TEXT
from miner.mining.conversation import Conversation
from miner.mining.drafts.values import ConversationValues, ValueMapper
from miner.mining.text import appears_in, normalize_scalar
from miner.tools.json_values import leaves
from schemas.jsontext import Json

SHORTEST_VALUE, LONGEST_VALUE = 3, 200  # of a text that is looked for in a label's wording
COUNTABLE = 10  # a number up to this, which no conversation holds, is the labeller's own count
SAME_REPLY = 0.8  # of two replies' words

_FIGURE = r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+|(?<![^\W_])[^\W_]*\d[^\W_]*(?:[-.,:/]\d[^\W_]*)*"
_WORD = re.compile(r"[^\W\d_]{2,}")


class UnmappedError(Exception):
    """A value has no sure counterpart. It is never quoted, since it may be another customer's."""


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))


def _plain(figure: str) -> str:
    """1,050.50 as a tool would give it."""
    if re.fullmatch(r"\d{1,3}(?:,\d{3})*(?:\.\d+)?|\d+\.\d+", figure):
        return normalize_scalar(float(figure.replace(",", "")))
    return figure


def _spelt_like(figure: str, value: Json) -> str:
    decimals = re.fullmatch(r"[\d,]+\.(\d+)", figure)
    if decimals and isinstance(value, int | float) and round(value, len(decimals[1])) == value:
        return f"{value:.{len(decimals[1])}f}"
    return value if isinstance(value, str) else normalize_scalar(value)


class FailedCase:
    """A case's conversation, as far as another case's label is concerned."""

    def __init__(self, conversation: Conversation, focus: int, complaint: str | None) -> None:
        self.conversation, self.focus, self.complaint = conversation, focus, complaint
        self.turn = conversation.turns[focus]
        self.values = ConversationValues(conversation)

    @cached_property
    def data(self) -> list[Json]:
        """The values in its calls, results and context."""
        turns, calls = self.conversation.turns, self.conversation.calls
        results = [call.result.output for call in calls if call.result]
        held = [[call.args for call in calls], results, [[turn.context, turn.user_id] for turn in turns]]
        return [value for _, value in leaves(held)]

    @cached_property
    def personal(self) -> str:
        """All that came from this customer or their records, in lower case."""
        history = [it.content for it in self.conversation.turns[0].history or () if it.role in ("user", "tool")]
        return "\n".join(str(it) for it in (self.values.said, self.complaint, *history, *self.data) if it).lower()

    @cached_property
    def given(self) -> str:
        """Its prompt and passages, which may have been chosen for this customer, in lower case."""
        passages = (text for turn in self.conversation.turns for it in passages_of(turn) for text in (it.name, it.text))
        return "\n".join([self.conversation.background, *filter(None, passages)]).lower()

    @cached_property
    def whole(self) -> str:
        """All that it holds, in lower case."""
        replies = [text for _, text in self.conversation.replies()]
        tools = [it.model_dump_json() for it in self.turn.tools or ()]
        names = [call.name for call in self.conversation.calls]
        return "\n".join([self.personal, self.given, *self.conversation.results, *names, *tools, *replies]).lower()

    def passed(self, tool: str | None) -> dict[tuple[str, ...], set[Json]]:
        """The arguments of the calls from the focus on, by tool and path."""
        found: dict[tuple[str, ...], set[Json]] = {}
        for call in self.conversation.calls:
            if call.turn >= self.focus and tool in (None, call.name):
                for path, value in leaves(call.args, (call.name,)):
                    found.setdefault(path, set()).add(value)
        return found

    def choices(self, tool: str | None) -> list[Json]:
        schemas = [it.parameters for it in self.turn.tools or () if it.name == tool]
        return [value for path, value in leaves(schemas) if path[-1:] == ("enum",)]


class Translator:
    """`private` is what the labelled case is known to hold of its customer, beyond its conversation."""

    def __init__(self, labelled: FailedCase, own: FailedCase, private: Sequence[str] = ()) -> None:
        self._labelled, self._own = labelled, own
        self._mapper = ValueMapper(own.values, labelled.conversation)
        self._private = "\n".join([labelled.personal, *private]).lower()
        self._foreign = (_words(self._private) | _words(labelled.given)) - _words(own.whole) - FUNCTION_WORDS

    def value(self, value: Json, tool: str | None = None, *, wrong: bool = False) -> Json:
        """`wrong` marks what the failed run did, as against what it should have done."""
        if isinstance(value, dict):
            return {self.text(key): self.value(item, tool, wrong=wrong) for key, item in value.items()}
        if isinstance(value, list):
            items = [self.value(item, tool, wrong=wrong) for item in value]
            if len(set(map(repr, items))) < len(set(map(repr, value))):
                raise UnmappedError
            return items
        if value is None or isinstance(value, bool):
            return value
        found = self._counterpart(value, tool, wrong)
        if found is not None:
            return found
        if not isinstance(value, str):
            if appears_in(self._labelled.whole, value) or abs(value) > 1:  # it may have been worked out for them
                raise UnmappedError
            return value
        if value in self._own.choices(tool) and not appears_in(self._private, value):
            return value
        return self.text(value, wrong=wrong)

    def limit(self, number: float | None, tool: str | None) -> Json:
        """A limit is the team's rule, unless it is one of the customer's figures."""
        return self.value(number, tool) if number and appears_in(self._private, number) else number

    def text(self, text: str, *, wrong: bool = False) -> str:
        known = "|".join([*map(re.escape, self._values_in(text.lower())), _FIGURE])
        pattern = re.compile(rf"(?<![^\W_])(?:{known})(?![^\W_])", re.IGNORECASE)
        if _words(pattern.sub(" ", text)) & self._foreign:
            raise UnmappedError
        return pattern.sub(lambda found: self._part(found[0], wrong), text)

    def _values_in(self, text: str) -> list[str]:
        texts = {it.strip().lower() for it in self._labelled.data if isinstance(it, str)}
        sized = (it for it in texts if SHORTEST_VALUE <= len(it) <= LONGEST_VALUE and not it.isdecimal())
        return sorted((it for it in sized if appears_in(text, it)), key=lambda it: (-len(it), it))

    def _part(self, part: str, wrong: bool) -> str:
        plain, shared = _plain(part), appears_in(self._own.whole, _plain(part)) or appears_in(self._own.whole, part)
        if shared and not re.search(r"[\d@]", part):
            return part
        if (found := self._counterpart(plain, None, wrong)) is not None:
            return part if normalize_scalar(found) == normalize_scalar(plain) else _spelt_like(part, found)
        if wrong and (said := self._replies.get(part.lower())):
            return said
        # Another record of this customer may hold the same amount by chance.
        recorded = normalize_scalar(plain) in map(normalize_scalar, self._labelled.data)
        counted = plain.isdecimal() and len(plain) < 3 and int(plain) <= COUNTABLE
        if (shared and not recorded) or (counted and not appears_in(self._private, plain)):
            return part
        raise UnmappedError

    def _counterpart(self, scalar: Json, tool: str | None, wrong: bool) -> Json:
        passed = set(self._passed_alike(scalar, tool))
        if wrong and len(passed) == 1:
            return passed.pop()
        if found := self._mapper.counterpart(scalar):
            return found.value
        # What this run passed may be its very mistake, so it counts only where its user gave no other such value.
        found = self._mapper.copied_alike(scalar) if passed else None
        return found.value if found else None

    def _passed_alike(self, scalar: Json, tool: str | None) -> Iterator[Json]:
        """What this run passed where the labelled run passed that value and no other."""
        own = self._own.passed(tool)
        for path, values in self._labelled.passed(tool).items():
            if set(map(normalize_scalar, values)) == {normalize_scalar(scalar)}:
                yield from own.get(path, ())

    @cached_property
    def _replies(self) -> dict[str, str]:
        """Where both replies are the same but for a few words: this one's figure, by the labelled one's."""
        theirs, own = (
            re.findall(rf"{_FIGURE}|\w+", (it.turn.final_response or "")[:MAX_TEXT])
            for it in (self._labelled, self._own)
        )
        one, other = (["0" if re.fullmatch(_FIGURE, it) else it for it in side] for side in (theirs, own))
        matcher = SequenceMatcher(None, one, other, autojunk=False)
        if matcher.ratio() < SAME_REPLY:
            return {}
        pairs = {
            (theirs[a + at].lower(), own[b + at]) for a, b, size in matcher.get_matching_blocks() for at in range(size)
        }
        counts = Counter(old for old, _ in pairs)
        return {old: new for old, new in pairs if counts[old] == 1}
