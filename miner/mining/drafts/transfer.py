"""Makes a label for one case from the label of another in its mode."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from pydantic import ValidationError

from miner.documents.words import subject_stems
from miner.labels.source_run import source_run
from miner.mining.drafts.translation import FailedCase, Translator, UnmappedError
from miner.mining.signals.builtin import detect
from miner.mining.text import appears_in
from miner.tools.json_values import leaves
from schemas.case import Label
from schemas.errors import FailmineError
from schemas.jsontext import Json

LIKE_REQUEST = 0.4

# These hold only tools' names, modes and counts. A field that is neither here nor translated is left behind.
_COPIED = (
    *("match", "args_match", "args_overrides", "list_order", "ignore_tools", "forbidden_tools", "must_abstain"),
    *("valid_args", "budgets", "recovery", "state_match", "suite", "weights", "threshold"),
)
_PATTERN_SYNTAX = re.compile(r"\\[A-Za-z]|\{[\d,]+\}|\[[^]]*\]|\(\?\w+\)")


class NotTransferableError(FailmineError):
    """Why a label does not carry over. It names fields, never values."""


def transfer(label: Label, labelled: FailedCase, own: FailedCase, private: Sequence[str] = ()) -> Label:
    """The label in this case's own values, not yet proved. `private` is what redaction took from the labelled case."""
    if any(" ".join(text.lower().split()) in " ".join(own.whole.split()) for text in label.redact if text.strip()):
        raise NotTransferableError("it holds text that the label hides, and hidden text is never copied.")
    supplied = (str(value) for result in label.tool_results for _, value in leaves([result.args, result.output]))
    secret = [*private, *label.redact, *label.followups, label.input or ""]
    translator = Translator(labelled, own, [*secret, *(it for it in supplied if not appears_in(own.whole, it))])
    stated = label.model_dump(exclude_defaults=True)
    fields = {name: stated[name] for name in _COPIED if name in stated}
    for name, translate in _translations(translator).items():
        try:
            if name in stated:
                fields[name] = translate(stated[name])
        except UnmappedError:
            raise NotTransferableError(f"a value in `{name}` has no sure counterpart in this case.") from None
    answers = label.reference_answer or label.expected_sources or label.must_abstain
    if answers and not label.wrong_claims and not _asks_the_same(label, labelled, own):
        raise NotTransferableError("its user asked another question, so the label's answer may not be theirs.")
    called = {call.name for call in own.conversation.calls}
    untried = any(call.name not in called for call in label.expected_calls) or label.required_phrases
    if untried and _likeness(labelled, own) < LIKE_REQUEST:
        raise NotTransferableError("its user asked for something else, so the label may not be what they needed.")
    fields |= {
        "followups": _own_followups(label, labelled, own),
        "tags": [tag for tag in label.tags if _attempt(translator.text, tag) == tag],
        "redact": _own_hidden(label, translator, own),
    }
    try:
        return Label.model_validate(fields)
    except ValidationError:
        raise NotTransferableError("its own values do not make a valid label.") from None


def _each(translate: Callable[[Any], Json]) -> Callable[[list[Any]], Json]:
    return lambda items: [translate(item) for item in items]


def _translations(translator: Translator) -> dict[str, Callable[[Any], Json]]:
    text, wrong = translator.text, partial(translator.text, wrong=True)
    return {
        "expected_outcome": text,
        "expected_tools": _each(partial(_call, translator)),
        "invariants": _each(partial(_invariant, translator)),
        "expected_state": translator.value,
        "must_mention": _each(text),
        "must_mention_any": _each(_each(text)),
        "must_not_mention": _each(wrong),
        "must_match": _each(partial(_pattern, translator)),
        "expected_sources": _each(text),
        "forbidden_sources": _each(text),
        "wrong_claims": _each(wrong),
        "reference_answer": text,
        "rubric": text,
        "faults": _each(lambda fault: fault | ({"message": text(fault["message"])} if "message" in fault else {})),
    }


def _call(translator: Translator, call: Json) -> Json:
    if isinstance(call, str) or "args" not in call:
        return call
    return call | {"args": {key: translator.value(value, call["name"]) for key, value in call["args"].items()}}


def _invariant(translator: Translator, rule: dict[str, Json]) -> Json:
    tool, wrong = rule.get("tool"), rule.get("forbidden", False)
    changes: dict[str, Callable[[Any], Json]] = {
        "name": partial(translator.text, wrong=wrong),
        "args": lambda args: translator.value(args, tool, wrong=wrong),
        "after_result": translator.value,
        **dict.fromkeys(("min", "max", "max_sum"), partial(translator.limit, tool=tool)),
    }
    return {key: changes[key](value) if key in changes else value for key, value in rule.items()}


def _pattern(translator: Translator, pattern: str) -> str:
    """A pattern cannot be rewritten, so it carries over only if it holds no value of the case."""
    literal = _PATTERN_SYNTAX.sub(" ", pattern).replace("\\", "")
    if translator.text(literal) != literal:
        raise UnmappedError
    return pattern


def _attempt(translate: Callable[[str], str], text: str) -> str | None:
    try:
        return translate(text)
    except UnmappedError:
        return None


def _own_hidden(label: Label, translator: Translator, own: FailedCase) -> list[str]:
    """What stands in this case where the labeller hid something in theirs."""
    found = (_attempt(partial(translator.text, wrong=True), text) for text in label.redact)
    return [text for text in found if text and appears_in(own.whole, text)]


def _subject(*texts: str | None) -> set[str]:
    """What some messages are about, without their figures and emails."""
    plain = " ".join(it for text in texts for it in (text or "").split() if "@" not in it)
    return subject_stems(plain, str.isalpha)


def _asks_the_same(label: Label, labelled: FailedCase, own: FailedCase) -> bool:
    return _subject(own.turn.user_message) <= _subject(labelled.turn.user_message, label.reference_answer)


def _likeness(*cases: FailedCase) -> float:
    """The share of their words that two users' requests have in common."""
    one, other = (_subject(*(turn.user_message for turn in it.conversation.turns[: it.focus + 1])) for it in cases)
    return 2 * len(one & other) / (len(one) + len(other) or 1)


def _own_followups(label: Label, labelled: FailedCase, own: FailedCase) -> list[str]:
    """As many of this user's own later messages, none of which only answers the agent's mistake."""
    count = len(label.followups)
    if not count:
        return []
    if len(source_run(labelled.conversation.turns, labelled.focus, label.followups)) <= count:
        raise NotTransferableError("the label's follow-ups were written for its own case, and are never copied.")
    turns = own.conversation.turns[own.focus : own.focus + count + 1]
    provoking = {
        it.trajectory_id for it in detect(own.conversation, ()) if it.name in ("user_corrects", "user_repeats")
    }
    said = [turn.user_message for turn in turns[1:] if turn.user_message]
    if len(said) < count or any(turn.id in provoking for turn in turns[:-1]):
        raise NotTransferableError("the label covers later messages, and this user sent none like them.")
    return said
