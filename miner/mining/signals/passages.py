"""The passages that an answer was meant to rest on, told apart from instructions."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from collector.common.text import name_parts
from miner.mining.conversation import Conversation
from miner.mining.text import leaves
from schemas.jsontext import Json

PROSE_BYTES = 120  # a search result with no text this long holds records, not passages
LABEL = 30  # characters; a longer line holds a passage too
MOST_OPENINGS = 4
DIRECTIVE_SHARE = 0.34  # of its sentences, above which a text tells the agent what to do

SENTENCE_END = re.compile(r"(?<=[.!?])\s+|[\n\u3002\uff01\uff1f\u0964\u061f]")

_SEARCHES = frozenset(["search", "retrieve", "query", "lookup", "find"])
_COLLECTION = re.compile(
    r"(?:doc|document|documentation|knowledge|knowledgebase|kb|faq|rag|retriever|retrieval|wiki|wikipedia|article|page|"
    r"passage|chunk|context|source|manual|handbook|help|web|corpus|index|vector|vectorstore|semantic|policy|policie)s?"
)
_SOURCES = (
    r"\b(?:passage[mn]?s?|pasajes?|passaggi|[ck]onte[xks]+t[eo]?s?|do[ck]ument\w{0,5}|docs?|sources?|fuentes?|fontes?|"
    r"fonti|quellen?|bronnen|excerpts?|extraits?|auszüge\w?|trechos?|fragment\w{0,2}|snippets?|chunks?|articles?|"
    r"search.results?|knowledge.base|faq|bağlam\w*|belge\w*|tài liệu|контекст\w*|документ\w*|источник\w*|отрыв\w+)\b|"
    r"上下文|文档|文檔|资料|資料|段落|文書|文脈|コンテキスト|ドキュメント|문서|문맥|자료|سياق|مستند|संदर्भ|दस्तावेज|เอกสาร"
)
_ANSWER = (
    r"answer|respon|répon|antwoo?rt|rispond|odpow|"
    r"yan\u0131t|cevap|jawab|trả lời|svar|отве[тч]|回答|答え|답|أجب|उत्तर|ตอบ|below|following"
)
_NAMES_SOURCES, _ASKS_TO_ANSWER = re.compile(_SOURCES), re.compile(_ANSWER)
_LABEL = re.compile(
    rf"(?!</)[\W\d]{{0,8}}(?:\w+[ _]){{0,2}}(?:{_SOURCES})(?:[ _]\w+)?[ *#]{{0,4}}(?:[:\uff1a>\]=]|\W*$)"
)
_POINTS = re.compile(
    r"[:\uff1a]$|\b(?:these|following|below|diese\w?|folgende\w?|ces|suivante?s|est[aeo]s|siguientes|seguintes|"
    r"quest[ie]|deze|эти\w*|ниже)\b|以下|다음"
)
_NUMBERED = re.compile(r"\[1\]:? ")
_DIRECTIVE = re.compile(
    r"^\W*(?:\d+\W+)?(?:you(?: are|.re| work| help)|be|do not|don.t|never|always|only|use|keep|answer|reply|respond|"
    r"cite|say|ask|refuse|avoid|nunca|siempre|sempre|responde|responda|eres|nie|niemals|antworte|sei|du bist|réponds|"
    r"répondez|sois|tu es|ne|никогда|всегда|отвечай|ты)\b|^(?:不要|请|你是)|ください$|"
    r"\b(?:the (?:agent|assistant) (?:must|should)|(?:ask|tell) the (?:user|customer)|say (?:so|that you))\b"
)
_QUESTION = re.compile(
    r"\n\W{0,4}(?:question|query|frage|pregunta|pergunta|domanda|вопрос|问题|質問|질문)[:\uff1a]", re.I
)


def _is_instructions(text: str) -> bool:
    sentences = [it for it in map(str.strip, SENTENCE_END.split(text.lower())) if any(map(str.isalpha, it))]
    return sum(bool(_DIRECTIVE.search(it)) for it in sentences) >= DIRECTIVE_SHARE * len(sentences)


def _openings(prompt: str) -> Iterator[tuple[int, bool]]:
    """Where passages may start, and whether a place was left for them there."""
    start = 0
    for line in prompt.splitlines(keepends=True):
        said, end = line[:600].strip().lower(), start + len(line)
        labelled = _LABEL.match(said[:80]) or _NUMBERED.match(said)
        if labelled or (_ASKS_TO_ANSWER.search(said) and _NAMES_SOURCES.search(said)):
            # With no place left, the sources may be attached files, which are not recorded.
            place = bool(_POINTS.search(said)) and (line.endswith("\n") or said.endswith(":"))
            yield start if labelled and not said.endswith((":", ">")) and len(said) > LABEL else end, place
        start = end


@lru_cache(maxsize=16)  # most turns share a system prompt
def _quoted_in(prompt: str) -> str | None:
    """What follows a label such as `Context:`, or a line that says to answer from sources. Empty if none were found."""
    for start, place in islice(_openings(prompt), MOST_OPENINGS):
        body = _QUESTION.split(prompt[start:], maxsplit=1)[0].strip()
        if not _is_instructions(body) or (place and not body):
            return body
    return None


def _found_by(tool: str, output: Json) -> Iterator[str]:
    """A search of someone's records gives data to work on, and an answer may go well beyond its words."""
    parts = set(name_parts(tool)) - {"tool"}
    if any(map(_COLLECTION.fullmatch, parts)) or (parts and parts <= _SEARCHES):
        texts = (leaf for _, leaf in leaves(output) if isinstance(leaf, str))
        yield from (text for text in texts if len(text.encode(errors="replace")) >= PROSE_BYTES)


def passages_of(conversation: Conversation, turn: int) -> list[str]:
    """The passages that reached the model in a turn. The first turn has those of its history too."""
    run = conversation.turns[turn]
    history = (run.history or []) if turn == 0 else []
    prompts = [run.system_prompt, run.user_message, *(it.content for it in history if it.role in ("system", "user"))]
    results = [(it.name or "", it.content) for it in history if it.role == "tool" and not it.is_error]
    answered = [(it.name, it.result.output) for it in conversation.calls_in(turn) if it.result and it.error is None]
    quoted = [text for prompt in prompts if prompt and (text := _quoted_in(prompt)) is not None]
    return [*quoted, *(text for result in [*results, *answered] for text in _found_by(*result))]
