"""The sentences of an answer that nothing shown to the model supports."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from collector.common.function_words import FUNCTION_WORDS
from collector.common.text import excerpt
from collector.messages.transcript import exchanges
from miner.documents.abstention import abstains
from miner.documents.passages import has_empty_place, own_passages, passages_of
from miner.documents.sources import retrievals_of
from miner.documents.words import MAX_TEXT, SENTENCE_END, stems
from miner.tools.json_values import as_text, leaves
from schemas.trajectory import Gap, Trajectory

BENEFIT = 5  # word pairs of doubt, so that a short reply cannot be far from its passages
PARAPHRASE = 0.45  # the share of new word pairs that rewording alone brings
FEWEST_WORDS = 5  # of a sentence that states something
NEW_PAIRS = 0.6  # the share of a sentence's word pairs that must be new for it to be unsupported
NEW_WORDS, SHORT = 3, 3  # how many of its words of over so many letters must be new too, unless most are
FOREIGN = 0.12  # with fewer of its words in long passages, an answer is in another language
LONG = 150  # distinct words
FIGURE, NAME = 0.3, 0.05  # the least degree of an answer with a new one

_FIGURE = re.compile(r"\d+(?:[.,]\d+)*")
_MARKUP = re.compile(r"^\W{0,6}\d{1,2}[.)]\s|\[[^\[\]\n]{1,40}\]", re.MULTILINE)  # list numbers and citations
_LIST_NUMBER = re.compile(r"\W{0,6}\d{1,2}\.[ \t]+")
_NAME = re.compile(r"(?<=[^\W\d_] )[^\W\d_]{3,}")
_COURTESY = re.compile(r"\bi(?:.m| am| was) sorry|let me know|feel free", re.IGNORECASE)
_QUESTION = re.compile(r"(?:^|(?<=[.!?\n]))[^.!?\n]{1,300}\?\s*$")
_HEADING = re.compile(r"^#.*|^[-* ]{0,4}\*\*[^*]{1,80}(?::\*\*|\*\*:|\*\*$)")  # its capitals mark no names
_BLOCK = re.compile(r"```.*?(?:```|$)", re.DOTALL)
_BUT = re.compile(r";|, (?:but|however|aber|mais|pero|mas|ma|но)\b")


def _spelling(figure: str) -> str:
    """The same for 1,050.50 and 1.050,5."""
    whole, *rest = re.split("[.,]", "".join(str(int(it)) if it.isdecimal() else it for it in figure))
    if rest and len(rest[-1]) < 3:
        rest[-1] = rest[-1].rstrip("0")
    return "".join([whole, *rest]).lstrip("0")


class UnsupportedClaim(NamedTuple):
    start: int  # offsets in the turn's final response
    end: int
    evidence: str
    degree: float  # from 0 to 1
    figure: str | None = None  # one in it that nothing supports
    name: str | None = None


class _Claim(NamedTuple):
    start: int
    end: int
    text: str
    stems: list[str]


class _Support:
    """All that the model has been shown so far."""

    def __init__(self) -> None:
        self.stems: set[str] = set()
        self.pairs: set[tuple[str, str]] = set()
        self.figures: set[str] = set()
        self._told: set[str] = set()  # the stems, without those that were only asked about
        self._texts: set[str] = set()

    def add(self, text: str | None, asked: bool = False) -> None:
        if text and text not in self._texts:
            self._texts.add(text)
            found = stems(text)
            self.stems.update(found)
            self._told.update(stems(_QUESTION.sub("", text)) if asked else found)
            self.pairs.update(pairwise(found))
            self.figures.update(map(_spelling, {*_FIGURE.findall(text), *re.findall(r"\d+", text)}))

    def lacks_name(self, name: str) -> bool:
        """To ask whether something has a feature is no evidence that it has."""
        return not self._told.issuperset(stems(name))

    def lacks(self, claim: _Claim) -> int:
        """How many words of a sentence are new, or 0 if it is close to what was shown."""
        new_pairs = sum(pair not in self.pairs for pair in pairwise(claim.stems))
        if len(claim.stems) < FEWEST_WORDS or new_pairs < NEW_PAIRS * (len(claim.stems) - 1):
            return 0
        telling = [it for it in claim.stems if it not in FUNCTION_WORDS and (len(it) > SHORT or not it.isascii())]
        new = sum(stem not in self.stems for stem in telling)
        return new if new >= NEW_WORDS or 2 * new > len(telling) else 0


def _split(pattern: re.Pattern[str], text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The stretches between matches, without the space around them."""
    edges = [start, *(edge for match in pattern.finditer(text, start, end) for edge in match.span()), end]
    for first, last in zip(edges[::2], edges[1::2], strict=True):
        if piece := text[first:last].lstrip():
            yield last - len(piece), last - len(piece) + len(piece.rstrip())


def sentences(text: str) -> list[tuple[int, int]]:
    """Where each sentence starts and ends. A list's number belongs to the sentence after it."""
    found: list[tuple[int, int]] = []
    for start, end in _split(SENTENCE_END, text, 0, len(text)):
        numbered = found and _LIST_NUMBER.fullmatch(text, found[-1][0], start)
        found.append((found.pop()[0] if numbered else start, end))
    return found


def _claims_nothing(text: str) -> bool:
    return abstains(text) or bool(_COURTESY.search(text))


def _claims(answer: str) -> Iterator[_Claim]:
    """An admission or a question claims nothing, but what follows its "but" may."""
    answer = _BLOCK.sub(lambda block: "\n" * len(block[0]), answer[:MAX_TEXT])  # an example's values are its own
    for whole in sentences(answer):
        for start, end in _split(_BUT, answer, *whole) if _claims_nothing(answer[slice(*whole)]) else [whole]:
            text = _MARKUP.sub("", answer[start:end]).strip()
            if not (_claims_nothing(text) or text.endswith(("?", "\uff1f", "\u061f"))) and (found := stems(text)):
                yield _Claim(start, end, text, found)


def statements(answer: str) -> list[str]:
    """What an answer asserts: not its admissions, questions or courtesies."""
    return [claim.text for claim in _claims(answer)]


def _unsupported(claims: list[_Claim], support: _Support) -> Iterator[UnsupportedClaim]:
    """A sentence is judged with the whole answer, since one alone may well be reworded."""
    said = [stem for claim in claims for stem in claim.stems]
    foreign = len(support.stems) >= LONG and sum(it in support.stems for it in said) < FOREIGN * len(said)
    pairs = [pair for claim in claims for pair in pairwise(claim.stems)]
    share = sum(pair not in support.pairs for pair in pairs) / (len(pairs) + BENEFIT)
    degree = 0.0 if foreign else (share - PARAPHRASE) / (1 - PARAPHRASE)
    counts = [support.lacks(claim) for claim in claims]
    for claim, count in zip(claims, counts, strict=True):
        found, quote = [], f'"{excerpt(claim.text)}"'
        if figure := next((it for it in _FIGURE.findall(claim.text) if _spelling(it) not in support.figures), None):
            found.append((max(degree, FIGURE), f"no passage has the figure {excerpt(figure)}: {quote}"))
        if count and degree > 0:
            found.append((degree * count / max(counts), f"no passage supports {quote}"))
        names = (it for it in _NAME.findall(_HEADING.sub("", claim.text)) if it[0].isupper() and not foreign)
        if name := next((it for it in names if support.lacks_name(it)), None):
            found.append((max(degree, NAME), f"no passage has the name {excerpt(name)}: {quote}"))
        if found:
            most, evidence = max(found, key=lambda it: it[0])
            yield UnsupportedClaim(claim.start, claim.end, evidence, round(most, 3), figure, name)


def shown_in(turn: Trajectory, first: bool) -> Iterator[str | None]:
    """Whatever the agent did not say itself may support an answer. Only a `first` turn's history is new."""
    yield from (turn.system_prompt, turn.user_message, as_text(turn.context) if turn.context else None)
    if first:
        yield from (message.content for message in turn.history or () if message.role != "assistant")
    for document in (it for retrieval in turn.retrievals or () for it in retrieval.kept):
        yield from (document.text, document.source, document.id)
    for _, _, result in exchanges(turn.steps):
        if result:
            yield result.error
            yield " ".join(f"{' '.join(path[-1:])} {leaf}" for path, leaf in leaves(result.output))


def _can_be_judged(turn: Trajectory, first: bool) -> bool:
    """Whether the answer was meant to rest on passages, and all of them are known."""
    passages = passages_of(turn) if first else own_passages(turn)
    if passages:
        return all(it.text for it in passages)
    searches = retrievals_of(turn)
    return has_empty_place(turn) or (bool(searches) and all(it.error or it.documents is not None for it in searches))


def claims_by_turn(turns: Sequence[Trajectory], start: int = 0) -> Iterator[tuple[int, list[UnsupportedClaim]]]:
    """The unsupported claims of each turn from `start` whose answer can be judged."""
    support, read = _Support(), 0
    for index, turn in enumerate(turns):
        if Gap.TRUNCATED_CONTENT in turn.missing:
            return  # the support may be in what was cut
        if index >= start and turn.final_response and _can_be_judged(turn, index == 0):
            for earlier in range(read, index + 1):
                for text in shown_in(turns[earlier], earlier == 0):
                    support.add(text, asked=text is turns[earlier].user_message)
            read = index + 1
            yield index, list(_unsupported(list(_claims(turn.final_response)), support))


def unsupported_claims(turns: Sequence[Trajectory], index: int) -> list[UnsupportedClaim]:
    """In the answer's order. There are none if the turn had no passages to rest on."""
    return next((claims for _, claims in claims_by_turn(turns[: index + 1], index)), [])
