"""What someone typed into a search, as patterns that ignore case, accents, spacing and the shape of quotes.

The patterns spell out each variant, as folding the stored text instead would cost more than the search.
"""

import re
import unicodedata
from collections import defaultdict
from functools import cache
from itertools import groupby
from typing import NamedTuple

from schemas.errors import FailmineError

MOST_TERMS = 24

_APOSTROPHES, _QUOTES = "'`\u00b4\u2018\u2019\u02bc", '"\u201c\u201d\u201e'
_TERM = re.compile(f"(?<!\\S)[{_QUOTES}]([^{_QUOTES}]*)[{_QUOTES}]?|(\\S+)")
_ACCENTS = re.compile("[\u0300-\u036f]")
_UNCOMPOSED = {"\u0131": "i", "\u0142": "l", "\u00f8": "o", "\u0111": "d"}  # Unicode gives these no base letter
_ALPHABETS = (range(0xC0, 0x530), range(0x1E00, 0x2000))  # Latin, Greek and Cyrillic


class Term(NamedTuple):
    """A word, or a phrase that was in quotes."""

    text: str
    quoted: bool

    def pattern(self, accents: bool = True) -> str:
        """For RE2, on plain text or the same in JSON. Without `accents` it is much faster, and enough for ASCII."""
        return "(?i)" + "".join(_pattern_of(letter, accents) for letter in self._letters())

    def fixed_part(self) -> str:
        """The longest part that every match spells alike, such as the digits of an order's id. It may be empty."""
        stretches = groupby(self._letters(), _has_one_spelling)
        return max(("".join(map(_base, letters)) for fixed, letters in stretches if fixed), key=len, default="")

    def _letters(self) -> str:
        return _ACCENTS.sub("", unicodedata.normalize("NFC", self.text)) or self.text


def read_terms(search: str | None) -> list[Term]:
    found = (Term(" ".join((phrase or word).split()), not word) for phrase, word in _TERM.findall(search or ""))
    terms = list(dict.fromkeys(term for term in found if term.text))
    if len(terms) > MOST_TERMS:
        raise FailmineError(f"a search may have {MOST_TERMS} words or phrases. Put a sentence in double quotes.")
    return terms


def _base(letter: str) -> str:
    bare = _ACCENTS.sub("", unicodedata.normalize("NFD", letter.lower()))
    return _UNCOMPOSED.get(bare, bare) if len(bare) == 1 else letter


@cache
def _variants() -> dict[str, str]:
    found: dict[str, str] = defaultdict(str)
    for letter in (chr(code) for alphabet in _ALPHABETS for code in alphabet):
        found[_base(letter)] += letter
    return dict(found)


def _has_one_spelling(character: str) -> bool:
    base = _base(character)
    has_variants = character in f" \\{_QUOTES}{_APOSTROPHES}" or base in _variants() or base.lower() != base.upper()
    return base.isprintable() and not has_variants


def _any_of(characters: str) -> str:
    return "[" + "".join(f"\\x{{{ord(character):x}}}" for character in characters) + "]"


def _pattern_of(character: str, accents: bool) -> str:
    if character == " ":
        return r"(?:[\s\p{Zs}]|\\+[nrt])+"
    if character == "\\":
        return r"\\+"
    if character in _QUOTES:
        return r"\\*" + _any_of(_QUOTES)
    if character in _APOSTROPHES:
        return _any_of(_APOSTROPHES)
    base = _base(character)
    if accents and (variants := _variants().get(base)):
        return _any_of(base + variants) + r"[\x{300}-\x{36f}]*"
    if base in "ks":  # RE2 skips ahead to a word only if its letters have two cases, and Unicode gives these a third
        return f"(?-i:{_any_of(base + base.upper())})"
    return _any_of(base)
