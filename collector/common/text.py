"""Text for people to read: plurals, lists, shortening, and users' text made safe for a terminal."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable

_NAME_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def printable(text: str) -> str:
    """Users' text for a terminal: control characters are shown, not obeyed."""
    harmless = "\n\t\u200c\u200d"
    return "".join(
        c if c.isprintable() or c in harmless or unicodedata.category(c) == "Zs" else ascii(c)[1:-1] for c in text
    )


def name_parts(name: str) -> list[str]:
    """The words of an identifier in snake, kebab or camel case."""
    return [part.lower() for part in _NAME_PART.findall(name)]


def excerpt(text: str, most: int = 80) -> str:
    line = " ".join(text[: most * 8].split())
    return line if len(line) <= most else line[: most - 1].rstrip() + "…"


def listed(names: Iterable[str], most: int = 3, joint: str = "and") -> str:
    """Names as a phrase: "a, b and c"."""
    distinct = list(dict.fromkeys(names))
    if len(distinct) > most:
        distinct[most:] = [f"{len(distinct) - most} more"]
    return f" {joint} ".join(filter(None, [", ".join(distinct[:-1]), *distinct[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))
