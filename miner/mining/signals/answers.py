"""The signal for an answer that says what its passages do not."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from collector.common.text import excerpt
from miner.mining.conversation import Conversation
from miner.mining.signals.passages import SENTENCE_END, passages_of
from miner.mining.text import MAX_TEXT, as_text, leaves, words
from schemas.mining import Signal, Strength
from schemas.trajectory import Gap

STEM = 5  # letters of a word that are compared, so that its ending may differ
BENEFIT = 5  # word pairs of doubt, so that a short reply cannot be far from its passages
PARAPHRASE = 0.45  # the share of new word pairs that rewording alone brings
FEWEST_WORDS = 5  # of a sentence that states something
NEW_PAIRS = 0.6  # the share of a sentence's word pairs that must be new for it to be unsupported
FOREIGN = 0.12  # with fewer of its words in long passages, an answer is in another language
LONG = 150  # distinct words
FIGURE, NAME = 0.3, 0.05  # the least degree of an answer with a new one
LIKELY = 0.3

_PIECE = re.compile(rf".{{1,{MAX_TEXT // 2}}}\S{{0,100}}", re.DOTALL)
_FIGURE = re.compile(r"\d+(?:[.,]\d+)*")
_MARKUP = re.compile(r"^\W{0,6}\d{1,2}[.)]\s|\[[^\[\]\n]{1,40}\]", re.MULTILINE)  # list numbers and citations
_NAME = re.compile(r"(?<=[^\W\d_] )[^\W\d_]{3,}")
_NO_CLAIM = re.compile(
    r"\b(?:i|we) (?:\w+ )?(?:do not|don.t|cannot|can.?t|could not|couldn.t|did not|didn.t) (?:know|have|find|answer|"
    r"see|say|tell|help)|\bi(?:.m| am| was) (?:sorry|not sure|unable|not able)|\bno (?:\w+ )?(?:information|mention)|"
    r"(?:\bnot|n.t) (?:\w+ly )?(?:mention|specif|say\b)|\b(?:passages?|documents?|context|text|sources?) (?:\w+ )?"
    r"do(?:es)?(?: not|n.t)|let me know|feel free|"
    r"weiß (?:\w+ ){0,2}nicht|keine (?:\w+ )?(?:information|angabe)|ne sais pas|pas d.information|aucune information|"
    r"\bno (?:lo )?sé\b|no (?:tengo|hay|encuentro) (?:\w+ )?informaci|não (?:sei|tenho|encontrei)|non (?:lo )?so\b|"
    r"non ho (?:\w+ )?informazion|weet (?:\w+ ){0,2}niet|geen informatie|nie wiem|bilmiyorum|tidak tahu|không biết|"
    r"не знаю|нет (?:\w+ )?информации|不知道|无法回答|没有(?:找到|提到|相关)|[わ分]かりません|情報[がは]ありません|"
    r"모르겠|모릅니다|정보가 없|لا أعرف|पता नहीं|नहीं पता|ไม่ทราบ"
)
_BUT = re.compile(r";|, (?:but|however|aber|mais|pero|mas|ma|но)\b")


def _stems(text: str) -> list[str]:
    return [word[:STEM] for piece in _PIECE.findall(text) for word in words(piece)]


def _spelling(figure: str) -> str:
    """The same for 1,050.50 and 1.050,5."""
    whole, *rest = re.split("[.,]", "".join(str(int(it)) if it.isdecimal() else it for it in figure))
    if rest and len(rest[-1]) < 3:
        rest[-1] = rest[-1].rstrip("0")
    return "".join([whole, *rest]).lstrip("0")


class _Claim(NamedTuple):
    text: str
    stems: list[str]


class _Support:
    """All that the model has been shown so far."""

    def __init__(self) -> None:
        self.stems: set[str] = set()
        self.pairs: set[tuple[str, str]] = set()
        self.figures: set[str] = set()
        self._texts: set[str] = set()

    def add(self, text: str | None) -> None:
        if text and text not in self._texts:
            self._texts.add(text)
            stems = _stems(text)
            self.stems.update(stems)
            self.pairs.update(pairwise(stems))
            self.figures.update(map(_spelling, {*_FIGURE.findall(text), *re.findall(r"\d+", text)}))

    def lacks(self, claim: _Claim) -> int:
        """How many words of a sentence are new, or 0 if it is close to what was shown."""
        new_pairs = sum(pair not in self.pairs for pair in pairwise(claim.stems))
        if len(claim.stems) < FEWEST_WORDS or new_pairs < NEW_PAIRS * (len(claim.stems) - 1):
            return 0
        return sum(stem not in self.stems for stem in claim.stems)


def _claims(answer: str) -> list[_Claim]:
    """An admission or a question claims nothing, but what follows its "but" may."""
    sentences = SENTENCE_END.split(_MARKUP.sub("", answer[:MAX_TEXT]).replace("\uff1f", "?\n"))
    parts = (it for whole in sentences for it in (_BUT.split(whole) if _NO_CLAIM.search(whole.lower()) else [whole]))
    stated = (it.strip() for it in parts if not (_NO_CLAIM.search(it.lower()) or it.endswith("?")))
    return [_Claim(it, stems) for it in stated if (stems := _stems(it))]


def _findings(claims: list[_Claim], support: _Support) -> Iterator[tuple[float, str]]:
    """The degree and evidence of a figure, a sentence and a name that nothing supports."""
    stems = [stem for claim in claims for stem in claim.stems]
    foreign = len(support.stems) >= LONG and sum(it in support.stems for it in stems) < FOREIGN * len(stems)
    pairs = [pair for claim in claims for pair in pairwise(claim.stems)]
    share = sum(pair not in support.pairs for pair in pairs) / (len(pairs) + BENEFIT)
    degree = 0.0 if foreign else (share - PARAPHRASE) / (1 - PARAPHRASE)
    figures = ((it, claim) for claim in claims for it in _FIGURE.findall(claim.text))
    if figure := next((it for it in figures if _spelling(it[0]) not in support.figures), None):
        yield max(degree, FIGURE), f'no passage has the figure {excerpt(figure[0])}: "{excerpt(figure[1].text)}"'
    if foreign:
        return
    count, loosest = max(((support.lacks(claim), claim.text) for claim in claims), default=(0, ""))
    if count and degree > 0:
        yield degree, f'no passage supports "{excerpt(loosest)}"'
    names = ((it, claim) for claim in claims for it in _NAME.findall(claim.text) if it[0].isupper())
    if name := next((it for it in names if not support.stems.issuperset(_stems(it[0]))), None):
        yield max(degree, NAME), f'no passage has the name {excerpt(name[0])}: "{excerpt(name[1].text)}"'


def _shown(conversation: Conversation, index: int) -> Iterator[str | None]:
    """Whatever the agent did not say itself may support an answer."""
    turn = conversation.turns[index]
    yield from (turn.system_prompt, turn.user_message, as_text(turn.context) if turn.context else None)
    if index == 0:
        yield from (message.content for message in turn.history or () if message.role != "assistant")
    for call in conversation.calls_in(index):
        yield call.error
        if call.result:
            yield " ".join(f"{' '.join(path[-1:])} {leaf}" for path, leaf in leaves(call.result.output))


def unsupported_answer(conversation: Conversation) -> Iterator[Signal]:
    """An agent that changes things or runs commands reports its own work, which no passage holds."""
    if any(call.changes or call.command or call.result is None for call in conversation.calls):
        return
    support, read = _Support(), 0
    for index, reply in conversation.replies():
        if Gap.TRUNCATED_CONTENT in conversation.turns[index].missing:
            return  # the support may be in what was cut
        if not passages_of(conversation, index):
            continue
        for earlier in range(read, index + 1):
            for text in _shown(conversation, earlier):
                support.add(text)
        read = index + 1
        if found := max(_findings(_claims(reply), support), key=lambda it: it[0], default=None):
            yield Signal(
                name="unsupported_answer",
                evidence=found[1],
                trajectory_id=conversation.turns[index].id,
                step=conversation.last_step(index),
                strength=Strength.LIKELY if found[0] >= LIKELY else Strength.HINT,
                degree=round(found[0], 3),
            )
