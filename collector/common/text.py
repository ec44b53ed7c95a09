"""Text for people to read: plurals, lists, shortening, and users' text made safe for a terminal."""

from __future__ import annotations

import unicodedata


def printable(text: str) -> str:
    """Users' text for a terminal: control characters are shown, not obeyed."""
    harmless = "\n\t\u200c\u200d"
    return "".join(
        c if c.isprintable() or c in harmless or unicodedata.category(c) == "Zs" else ascii(c)[1:-1] for c in text
    )
