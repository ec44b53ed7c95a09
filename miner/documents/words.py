"""The words and sentences of a text, in any script."""

import re
from collections.abc import Callable

from collector.common.function_words import FUNCTION_WORDS

MAX_TEXT = 6000  # characters of one message that are compared

STEM = 5  # letters of a word that are compared, so that its ending may differ

UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, Japanese and Chinese put no spaces between words
_WORD = re.compile(rf"[^\W{UNSPACED}]+|[{UNSPACED}]")
_SPACES = "".join(c if c.isalnum() or c == "_" else " " for c in map(chr, range(128)))
_PIECE = re.compile(rf".{{1,{MAX_TEXT // 2}}}\S{{0,100}}", re.DOTALL)
CODE = re.compile(r"```.*?(?:```|$)|`[^`\n]*[\[:][^`\n]*`", re.DOTALL)
SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n|(?<=[\u3002\uff01\uff1f\u0964\u061f])")


def words(text: str) -> list[str]:
    text = text[:MAX_TEXT].lower()
    return text.translate(_SPACES).split() if text.isascii() else _WORD.findall(text)


def stems(text: str) -> list[str]:
    """Of a text of any length."""
    return [word[:STEM] for piece in _PIECE.findall(text) for word in words(piece)]


def subject_stems(text: str, fits: Callable[[str], bool]) -> set[str]:
    """What a text is about: the stems of those words that fit, without function words."""
    return {word[:STEM] for word in words(text) if fits(word) and word not in FUNCTION_WORDS}
