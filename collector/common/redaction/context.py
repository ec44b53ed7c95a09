"""The words around a value. They tell a phone number from an order number of the same form."""

import re
import unicodedata
from functools import lru_cache
from urllib.parse import unquote

# A letter or digit of a script that puts spaces between its words. In the others, a value may start at any character.
LETTER = r"[^\W_\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"
# The capitals of the Latin, Greek and Cyrillic scripts, for use inside a character class.
CAPITALS = "".join(c for c in map(chr, (*range(0x530), *range(0x1E00, 0x1F00))) if c.isupper())
# A number that is called one of these is nobody's own, whatever its form.
ID_WORDS = frozenset(
    {"#", "id", "ids", "order", "orders", "invoice", "tracking", "ref", "reference", "ticket", "booking", "serial"}
    | {"reservation", "confirmation", "sku", "item", "product", "transaction", "shipment", "isbn", "imei", "code"}
    | {"policy", "claim", "case", "amount", "total", "price", "balance", "timestamp", "version"}
)
# What a code or a password has, and an ordinary word lacks.
NOT_PROSE = re.compile(r"\d|[^\W_][_@!#$%^*+][^\W_]|[a-z][A-Z]")

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W_A-Za-z]+|#")
_ESCAPE = re.compile(r"\\[nrt]|\\u[0-9a-fA-F]{4}|%(?:20|3[ADad])")
# Models and word processors put these inside numbers and names. A dash between words is left as it is.
_TYPOGRAPHIC = re.compile(
    r"[\u00a0\u2007\u2009\u202f]|(?<=\d)[\u3000\u200b\u2060](?=\d)"
    r"|(?P<hyphen>[\u2010\u2011]|(?<=\d)[\u00ad\u2012\u2013\u2212\u30fc](?=\d))"
    r"|(?P<wide>[\uff10-\uff19]|(?<=\d)[\uff0d-\uff0f](?=\d)|\uff0b(?=\d))"
)
_FILLER = frozenset({"is", "was", "are", "my", "the", "your", "new", "to", "number", "num", "no", "nr", "s"})
_REACH = 48
_CODE_POINT = re.compile(r"\\u([0-9a-fA-F]{4})")
_ACCENT = re.compile("[\u0300-\u036f]")
_STROKED = str.maketrans("øłđðı", "olddi")


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """`userId`, `user_id` and `User ID` are all ("user", "id")."""
    return tuple(word.lower() for word in _WORD.findall(name))


def fold(text: str) -> str:
    """One spelling for every case, accent and escape: `JOSÉ`, `Jos%C3%A9` and `jose` are all `jose`."""
    if "\\" in text or "%" in text:
        text = unquote(_CODE_POINT.sub(lambda escape: chr(int(escape[1], 16)), text))
    if text.isascii():
        return text.lower()
    return _ACCENT.sub("", unicodedata.normalize("NFKD", text.casefold())).translate(_STROKED)


def _lead(text: str, start: int, key: str) -> str:
    return f"{key[-_REACH:]} {text[:start]}" if start <= _REACH else text[start - _REACH : start]


def words_before(text: str, start: int, key: str = "") -> tuple[str, ...]:
    """The few words that lead up to a position. Near the start of a field's value, they begin with the field's name."""
    return words(without_escapes(_lead(text, start, key)))


def phrase_before(text: str, start: int, key: str = "") -> str:
    """The same words, folded and with one space between them, for a pattern in any language."""
    plain = _ACCENT.sub("", unicodedata.normalize("NFKD", without_escapes(_lead(text, start, key))))
    return " ".join(words(plain.translate(_STROKED).replace("ß", "ss")))


def subject(lead: tuple[str, ...]) -> str:
    """What the value is called: "phone" in "my phone number is"."""
    return next((word for word in reversed(lead) if word not in _FILLER), "")


def without_escapes(text: str) -> str:
    r"""Blank out escapes such as a written `\n`, whose letter would join the next word. Positions stay the same."""
    return _ESCAPE.sub(lambda escape: " " * len(escape[0]), as_typed(text))


def as_typed(text: str) -> str:
    """With the space, the hyphen and the digits of a keyboard. Positions stay the same."""
    return text if text.isascii() else _TYPOGRAPHIC.sub(_typed, text)


def _typed(found: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", found[0]) if found["wide"] else "-" if found["hyphen"] else " "
