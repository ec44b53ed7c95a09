"""Finds the pieces of known people and addresses: each word or number, in any case, spacing or escape.

A piece that could be anything, such as "Brown" or "12", counts only where its surroundings say so.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from collector.common.function_words import FUNCTION_WORDS
from collector.common.redaction import lexicon
from collector.common.redaction.context import CAPITALS, LETTER, fold, subject, words_before
from collector.common.redaction.detection import Kind
from collector.common.redaction.fields import THING_WORDS
from collector.common.redaction.people import starts_sentence

Role: TypeAlias = Literal["given", "family", "street", "town", "number", "swapped"]
# Where a piece counts with no neighbour or cue: nowhere, with a capital, as a word of prose, or in identifiers too.
Scope: TypeAlias = Literal["never", "capitalized", "prose", "anywhere"]

_SCOPES: Sequence[Scope] = ("never", "capitalized", "prose", "anywhere")
_ESCAPED_LETTER = r"\\u(?:00[c-fC-F]|0[1-4][\da-fA-F])[\da-fA-F]|%[CD][\dA-F]%[89AB][\dA-F]|[\u0300-\u036f]"
_TOKEN = re.compile(
    rf"((?:(?!\d){LETTER}|{_ESCAPED_LETTER})++|\d++(?:(?:st|nd|rd|th)\b)?|#)|\\u[\da-fA-F]{{4}}|%[\dA-F]{{2}}|\\[a-z](?![a-z])"
)
_CAMEL = re.compile(rf"[{CAPITALS}]++(?![^\W{CAPITALS}])|[{CAPITALS}]?[^{CAPITALS}]++|.")
_ESCAPE = re.compile(r"\\++[a-z][+*]?|\\u[\da-fA-F]{4}|%[\dA-F]{2}")
_BESIDE = re.compile(r"[\s_.,+*#'\u2019\u2010\u2011-]{0,12}")
_IN_AN_IDENTIFIER = re.compile(r"[\w/\\]|\.[a-z_]")
_IN_AN_AMOUNT = re.compile(r"\d[.,:]\d|[$€£]\d")


@dataclass
class Piece:
    """One word or number of a known name or address, and where it may be replaced by itself."""

    kind: Kind
    role: Role
    scope: Scope = "never"
    neighbours: set[str] = field(default_factory=set)  # folded words, any of which confirms it by standing beside it
    cues: set[str] = field(default_factory=set)  # or by leading up to it, as a field's name does
    joins: tuple[str, ...] = ()  # the pieces of `miali` or `jsmith`


class Token(NamedTuple):
    folded: str
    start: int
    end: int


def split_words(text: str) -> list[str]:
    """The folded words and numbers of a text."""
    return [fold(token) for token in _TOKEN.findall(text) if token]


class Pieces(dict[str, Piece]):
    """By folded text. One text is one piece, so that it gets one stand-in wherever it is found."""

    def add(self, folded: str, piece: Piece) -> None:
        known = self.setdefault(folded, piece)
        known.scope = max(known.scope, piece.scope, key=_SCOPES.index)
        known.neighbours |= piece.neighbours
        known.cues |= piece.cues

    def find(self, text: str, key: str, shielded: Sequence[bool]) -> Iterator[Token]:
        """`shielded` marks the characters of products' names, which may hold a word such as "Brown"."""
        tokens = list(self._tokens(text)) if self else []
        for index, token in enumerate(tokens):
            if not (piece := self.get(token.folded)) or (piece.role == "number" and _is_amount(text, token)):
                continue
            if _has_neighbour(piece, text, tokens, index) or _stands_alone(piece, text, token, key, shielded):
                yield token

    def _tokens(self, text: str) -> Iterator[Token]:
        for match in _TOKEN.finditer(text):
            if not (word := match[1]):
                continue
            start, folded = match.start(), fold(word)
            if folded not in self and start and text[start - 1] == "\\" and word[0] in "nrtbs":
                start, word, folded = start + 1, word[1:], folded[1:]  # `\nina` is a line break, unless Nina is known
            if folded in self or word[1:] == word[1:].lower():
                yield Token(folded, start, match.end())
            else:
                yield from (Token(fold(p[0]), start + p.start(), start + p.end()) for p in _CAMEL.finditer(word))


def _is_amount(text: str, token: Token) -> bool:
    edges = (text[max(0, token.start - 2) : token.start + 1], text[token.end - 1 : token.end + 2])
    return any(map(_IN_AN_AMOUNT.search, edges))


def _has_neighbour(piece: Piece, text: str, tokens: Sequence[Token], index: int) -> bool:
    for step in (-1, 1):
        near = tokens[index]
        for other in (tokens[at] for at in (index + step, index + 2 * step) if 0 <= at < len(tokens)):
            between = text[min(near.end, other.end) : max(near.start, other.start)]
            if len(between) > 24 or not _BESIDE.fullmatch(_ESCAPE.sub(" ", between)):
                break
            if other.folded in piece.neighbours:
                return not (step < 0 and re.search("[,.]", between) and _is_function_word(text, tokens[index]))
            if len(other.folded) > 1 or other.folded.isdecimal():
                break  # only an initial may stand between
            near = other
    return False


def _stands_alone(piece: Piece, text: str, token: Token, key: str, shielded: Sequence[bool]) -> bool:
    start, end = token.start, token.end
    if piece.scope == "anywhere":
        return not (
            piece.role == "number" and re.search(r"[^\W_]", text[max(0, start - 1) : start] + text[end : end + 1])
        )
    lead = words_before(text, start, key)
    called = subject(lead)
    if (
        piece.cues.intersection([called, *lead[-1:]])
        and (called != "name" or not shielded[start])
        and not _is_function_word(text, token)
    ):
        return True
    before = _ESCAPE.sub(" ", text[max(0, start - 6) : start])[-1:]
    if piece.scope == "never" or shielded[start] or _IN_AN_IDENTIFIER.match(before) or called in THING_WORDS:
        return False
    if text[end : end + 1] != "\\" and _IN_AN_IDENTIFIER.match(text, end):
        return False
    if piece.scope == "prose":
        return True
    dated = token.folded in lexicon.months() and re.search(r"\d", text[max(0, start - 5) : end + 2])
    return text[start].isupper() and not dated and not _is_function_word(text, token)


def _is_function_word(text: str, token: Token) -> bool:
    """As in "Will you" and "Mark the ticket"."""
    after = re.match(r" (\w+)", text[token.end : token.end + 12])
    begins = text[token.start].islower() or starts_sentence(text, token.start)
    leads_on = after and after[1].lower() in FUNCTION_WORDS - {"is", "was", "has", "had", "and", "here", "from"}
    return bool(begins and leads_on and lexicon.is_ordinary(token.folded))
