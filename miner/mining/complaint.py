"""Where in a conversation a complaint's words point. It compares spellings, so it needs to know no language."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from collector.common.function_words import FUNCTION_WORDS
from collector.common.text import name_parts
from miner.documents.words import MAX_TEXT, STEM
from miner.mining.conversation import Conversation, ConversationCall
from miner.mining.features import StepIndex
from miner.mining.text import numbers
from miner.mining.topics.grouping import is_unspaced, runs, slices
from miner.tools.json_values import leaves

FIGURE, WORD, SHORT_WORD = 2.0, 1.0, 0.5  # a short word is more often there by chance
ACTED, FETCHED = 1.5, 0.5  # beside what was said: the name and arguments of a call, and its result
ENOUGH, SURE = 1.0, 2.0
CLOSE = 0.6  # a turn with this share of the best one's score may be meant as well
BRIEF = 30  # characters; "Yes, go ahead" carries on the request before it
MOST_CALLS = 200  # from the end

_FIRST = re.compile(
    r"\b(?:first|erste[nr]?|premi[eè]re?|primer[ao]?|primeir[ao]|prima|eerste|pierwsz\w+|ilk|перв\w+) "
    r"(?:question|answer|reply|request|frage|antwort|réponse|pregunta|respuesta|pergunta|resposta|domanda|risposta|"
    r"vraag|antwoord|pytani|odpowied|soru|вопрос|ответ)|"
    r"第一个(?:问题|回答)|最初の(?:質問|回答)|첫 ?(?:번째 )?(?:질문|답변)"
)


class Pointer(NamedTuple):
    place: StepIndex
    turns: frozenset[int]  # all that may be meant
    sure: bool


def _terms(text: str) -> dict[str, float]:
    """With their weights."""
    found = {it: FIGURE if len(it) > 1 else SHORT_WORD for it in numbers(text)}
    for run in runs(text[:MAX_TEXT].casefold()):
        if is_unspaced(run):
            found.update(dict.fromkeys(slices(run, (2,)), SHORT_WORD if "\u3040" <= run[0] <= "\u309f" else WORD))
        elif "\uac00" <= run[0] <= "\ud7a3":  # Korean joins particles to words of two syllables
            found.update({run[:2]: WORD} if len(run) > 1 else {})
        elif any(map(str.isdigit, run)):
            found.update({run: FIGURE} if len(run) > 3 else {})
        elif len(run) > 2 and run not in FUNCTION_WORDS:
            found[run.removesuffix("s")[:STEM]] = WORD if len(run) > 3 else SHORT_WORD
    return found


def _held(wanted: dict[str, float], parts: Iterable[tuple[str, float]]) -> dict[str, float]:
    """The wanted terms in some texts, each at the factor of the weightiest text that has it."""
    ordered = sorted(parts, key=lambda it: it[1])
    return {term: wanted[term] * factor for text, factor in ordered for term in wanted.keys() & _terms(text).keys()}


def _parts(call: ConversationCall, result: str) -> Iterator[tuple[str, float]]:
    yield " ".join([*name_parts(call.name), *(str(it) for _, it in leaves(call.args))]), ACTED
    yield result, FETCHED


def _scores(held: dict[int, dict[str, float]]) -> dict[int, float]:
    """A term is shared out among the places that hold it. One that they all hold alike says nothing."""
    holders = Counter(term for terms in held.values() for term in terms)
    least = {term: min(terms.get(term, 0) for terms in held.values()) if len(held) > 1 else 0 for term in holders}
    strongest = {term: max(terms.get(term, 0) for terms in held.values()) for term in holders}
    rivals = Counter(term for terms in held.values() for term, weight in terms.items() if weight == strongest[term])
    return {
        place: sum((weight - least[term]) / rivals[term] for term, weight in terms.items())
        for place, terms in held.items()
    }


def _with_sequels(conversation: Conversation, meant: Iterable[int], turns: range) -> frozenset[int]:
    found = set(meant)
    for index in turns:
        if index - 1 in found and len(conversation.turns[index].user_message or "") < BRIEF:
            asked = conversation.turns[index - 1].final_response or ""
            found.update([index] if "?" in asked or "\uff1f" in asked else [])
    return frozenset(found)


def pointed_at(conversation: Conversation, comment: str, turns: range, corrected: Iterable[int] = ()) -> Pointer | None:
    """None if its words single nothing out. The message after a `corrected` turn is about that turn."""
    wanted = _terms(comment)
    pairs = [it for it in zip(conversation.calls, conversation.results, strict=True) if it[0].turn in turns]
    calls = [(call, _held(wanted, _parts(call, result))) for call, result in pairs[-MOST_CALLS:]]
    after = {index + 1 for index in corrected}
    said: dict[int, list[tuple[str, float]]] = {it: [(conversation.turns[it].final_response or "", 1)] for it in turns}
    for index in turns:
        said[index - 1 if index in after and index - 1 in turns else index].append(
            (conversation.turns[index].user_message or "", 1)
        )
    held = {index: _held(wanted, parts) for index, parts in said.items()}
    for call, terms in calls:
        held[call.turn].update({it: max(weight, held[call.turn].get(it, 0)) for it, weight in terms.items()})
    scores = _scores(held)
    if len(turns) > 1 and _FIRST.search(comment.lower()):
        asking = (
            it for it in turns if len(asked := conversation.turns[it].user_message or "") >= BRIEF or "?" in asked
        )
        scores[next(asking, turns[0])] += SURE
    turn = max(scores, key=scores.__getitem__)
    if scores[turn] < ENOUGH:
        return None
    own = _scores({at: terms for at, (call, terms) in enumerate(calls) if call.turn == turn})
    best = max(own, key=own.__getitem__, default=None)
    step = calls[best][0].step if best is not None and own[best] >= ENOUGH else conversation.last_step(turn)
    meant = (index for index, score in scores.items() if score >= CLOSE * scores[turn])
    return Pointer(StepIndex(turn, step), _with_sequels(conversation, meant, turns), scores[turn] >= SURE)
