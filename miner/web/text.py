"""Numbers, times and messages as the page words them."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from markupsafe import Markup, escape

from collector.common.text import counted, listed, shorten
from schemas.mining import CaseReason

UNKNOWN = "\N{EN DASH}"
_UNITS = ((365 * 86_400, "year"), (30 * 86_400, "month"), (86_400, "day"), (3600, "hour"), (60, "minute"))


def stamp(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%d %b %Y, %H:%M} UTC".lstrip("0")


def when(moment: datetime | None) -> str:
    """A moment as "3 days ago", with the exact time on hover."""
    if moment is None:
        return UNKNOWN
    seconds = (moment - datetime.now(UTC)).total_seconds()
    spans = [counted(round(abs(seconds) / size), unit) for size, unit in _UNITS if abs(seconds) >= size]
    future, past = (f"in {spans[0]}", f"{spans[0]} ago") if spans else ("in a moment", "just now")
    relative = future if seconds > 0 else past
    return Markup('<time datetime="{}" title="{}">{}</time>').format(moment.isoformat(), stamp(moment), relative)


def number(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:,.1f}".removesuffix(".0")


def percent(share: float | None) -> str:
    return UNKNOWN if share is None else f"{share * 100:.1f}".removesuffix(".0") + "%"


def dollars(amount: float | None) -> str:
    return UNKNOWN if amount is None else f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.4f}"


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return UNKNOWN
    return f"{milliseconds:.0f} ms" if milliseconds < 1000 else f"{number(milliseconds / 1000)} s"


def words(name: str) -> str:
    """A name from code, such as `tool_error`, for a reader."""
    return name.replace("_", " ").capitalize()


def sentence(message: str) -> str:
    """Messages start in lower case, to follow `Error:` in a terminal. One that starts with a name keeps its case."""
    return message[:1].upper() + message[1:] if re.match(r"[a-z]+[ ,]", message) else message


def evidence(reason: str) -> str:
    """Why a case was queued, without the opening about its feedback, which the page shows by itself."""
    return sentence(CaseReason.read(reason).evidence)


def prose(message: str) -> Markup:
    """One of failmine's own messages, with its `commands` set as code."""
    parts = re.split(r"`([^`\n]+)`", sentence(message))
    return Markup().join(Markup("<code>{}</code>").format(p) if i % 2 else escape(p) for i, p in enumerate(parts))


def breakable(text: str, fits: int = 22) -> Markup:
    """Text in which a name of more than `fits` characters wraps at its underscores."""
    parts = re.split(rf"(\w{{{fits + 1},}})", text)
    return Markup().join(Markup("_<wbr>").join(part.split("_")) if at % 2 else part for at, part in enumerate(parts))


def emphasized(reply: str) -> Markup:
    """A reply with its Markdown bold set in bold. Every character stays, since a test matches the exact words."""
    parts = re.split(r"\*\*([^*\n]{1,200})\*\*", reply)
    bold = Markup('<b><span class="syntax">**</span>{}<span class="syntax">**</span></b>')
    return Markup().join(bold.format(part) if at % 2 else part for at, part in enumerate(parts))


_QUANTITIES = (counted, stamp, when, number, percent, dollars, duration)
_TEXTS = (words, sentence, evidence, prose, breakable, emphasized, shorten, listed)
FILTERS: dict[str, Callable[..., Any]] = {function.__name__: function for function in (*_QUANTITIES, *_TEXTS)}
