"""Finds dates in any spelling, tells which are birth dates, and writes another date in the same spelling."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from collector.common.redaction import lexicon
from collector.common.redaction.context import fold, phrase_before, without_escapes

BIRTH_WORDS = (
    r"dob|d o b|birth|birthday|birthdate|bday|born|geburtsdatum|geburtstag|geboren|naissance|nee? le|nacimiento|naci"
    r"|nascita|nat[oa] il|nascimento|nasci|geboortedatum"
)
_CUE = re.compile(rf"(?:^| )(?:{BIRTH_WORDS})(?: (?:[a-z]{{1,3}}|date|day|should|would|lautet|listed|given)){{0,4}}$")

_MONTH = r"(?P<name>[^\W\d_]{3,10}+)\.?"
_DAY = r"(?P<day>[0-3]?\d)(?P<ordinal>st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_FORMS = tuple(
    re.compile(rf"(?<![^\W_])(?<!\d[./-]){form}(?![./-]?\d)")
    for form in (
        rf"{_YEAR}(?P<sep>[./ -])(?P<month>[01]?\d)(?P=sep)(?P<day>[0-3]?\d)",
        rf"{_YEAR}(?P<month>[01]\d)(?P<day>[0-3]\d)",
        rf"{_YEAR}[年년] ?(?P<month>[01]?\d)[月월] ?(?P<day>[0-3]?\d)",
        r"(?P<month>[0-3]?\d)(?P<either>[./ -])(?P<day>[0-3]?\d)(?P=either)(?P<year>(?:19|20)?\d\d)",
        rf"{_MONTH} (?:the )?{_DAY}(?:,? {_YEAR})?",
        rf"{_DAY}(?:\.|er)?[ -]?(?:of |de )?{_MONTH}(?:,?[ -]?(?:de )?{_YEAR})?",
    )
)
_LEAP_YEAR = 2000


class DateMatch(NamedTuple):
    """One reading of a date in a text. 04/05/1990 has two."""

    match: re.Match[str]
    day: date
    swapped: bool  # the day comes where the pattern has the month

    @property
    def has_year(self) -> bool:
        return bool(self.match["year"])

    def rewrite(self, text: str, other: date) -> str:
        """The matched part of `text`, with another date in the same form."""
        groups = {name: value for name, value in self.match.groupdict().items() if value}
        month, day = (other.day, other.month) if self.swapped else (other.month, other.day)
        numbers = [groups[name] for name in ("month", "day") if name in groups]
        width = 2 if any(n[0] == "0" for n in numbers) or (len(numbers) == 2 == min(map(len, numbers))) else 1
        made = {"month": f"{month:0{width}}", "day": f"{day:0{width}}", "ordinal": ordinal_suffix(day)}
        made["year"] = str(other.year)[-len(groups.get("year", "")) :]
        if written := groups.get("name"):
            name = lexicon.months()[fold(written)][other.month - 1]
            made["name"] = name.upper() if written.isupper() else name.lower() if written.islower() else name.title()
        pieces, done = [], self.match.start()
        for group in sorted(made.keys() & groups.keys(), key=self.match.start):
            pieces += [text[done : self.match.start(group)], made[group]]
            done = self.match.end(group)
        return "".join([*pieces, text[done : self.match.end()]])


def ordinal_suffix(number: int) -> str:
    return "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")


def find_dates(text: str, today: date) -> Iterator[DateMatch]:
    """Every way to read each date in the text: 01/02/1990 has two."""
    plain = without_escapes(text)
    for form in _FORMS:
        for match in form.finditer(plain):
            yield from _readings(match, today)


def _readings(match: re.Match[str], today: date) -> Iterator[DateMatch]:
    groups = match.groupdict()
    year = int(groups["year"] or _LEAP_YEAR)
    if year < 100:
        year += 2000 if year <= today.year % 100 else 1900
    if name := groups.get("name"):
        spelt = [fold(month) for month in lexicon.months().get(fold(name), ())]
        month = spelt.index(fold(name)) + 1 if spelt else 0
    else:
        month = int(groups["month"])
    for swapped in (False, True) if groups.get("either") else (False,):
        with suppress(ValueError):
            day = int(groups["day"])
            yield DateMatch(match, date(year, day, month) if swapped else date(year, month, day), swapped)


def follows_birth_cue(text: str, start: int, key: str = "") -> bool:
    """Whether the words before `start`, or the field's `key`, speak of a birth."""
    return bool(_CUE.search(phrase_before(text, start, key)))


def age(born: date, today: date) -> int:
    return today.year - born.year - ((today.month, today.day) < (born.month, born.day))
