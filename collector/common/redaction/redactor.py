"""Replaces private values consistently across several texts and structures."""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import partial
from typing import NamedTuple

from collector.common.redaction.birthdates import DateMatch, find_dates, follows_birth_cue
from collector.common.redaction.context import as_typed, without_escapes
from collector.common.redaction.detection import Kind
from collector.common.redaction.inventory import Inventory
from collector.common.redaction.known_values import KnownMatch
from collector.common.redaction.surrogates import Surrogates
from schemas.jsontext import Json
from schemas.settings.miner import RedactionSettings

_IDENTIFIER = re.compile(r"[a-z_]+(?:[A-Z][a-z]+)*")


@dataclass(frozen=True)
class Replacement:
    kind: Kind
    original: str  # as first met
    stand_in: str
    count: int


class _Edit(NamedTuple):
    start: int
    end: int
    kind: Kind | None  # None shields a value that must be kept
    identity: str  # the same for every spelling of one value
    make: Callable[[], str]  # put off, as stand-ins go by the order in which they are used


class Redactor:
    """`learn` everything first, then `apply`.

    A value that gives itself away in one place, as under the key `phone`, is then replaced in all the others too.
    """

    def __init__(
        self, settings: RedactionSettings, seed: str = "", keep: Iterable[str] = (), today: date | None = None
    ) -> None:
        """A birth date's stand-in gives the same age on `today`."""
        self._today = today or datetime.now(UTC).date()
        self._known = Inventory(settings, keep, self._today)
        self.learn, self.add = self._known.learn, self._known.add
        self._stand_ins = Surrogates(seed, self._known, self._known.pieces)
        self._counts: Counter[tuple[Kind, str]] = Counter()
        self._first: dict[tuple[Kind, str], tuple[str, str]] = {}

    def apply(self, value: Json, key: str = "") -> Json:
        """A copy with every known value replaced. A number stays a number."""
        self._known.finish()
        if isinstance(value, dict):
            return {self._key(name): self.apply(item, str(name)) for name, item in value.items()}
        if isinstance(value, list):
            return [self.apply(item, key) for item in value]
        if isinstance(value, str):
            return self._replace(value, key)
        if isinstance(value, int | float) and not isinstance(value, bool):
            replaced = self._replace(str(value), key)
            with contextlib.suppress(ValueError):
                return type(value)(replaced)
            return replaced
        return value

    def _key(self, name: Json) -> Json:
        """A mapping may be keyed by people or ids, but a plain word is part of the structure."""
        if not isinstance(name, str) or (_IDENTIFIER.fullmatch(name) and not self._known.spells_a_name(name)):
            return name
        return self._replace(name, "")

    def _replace(self, text: str, key: str) -> str:
        pieces, done = [], 0
        for edit in sorted(self._edits(text, key), key=lambda edit: (edit.start, -edit.end)):
            if edit.start >= done:
                written = made = text[edit.start : edit.end]
                if edit.kind:
                    made = edit.make()
                    self._counts[edit.kind, edit.identity] += 1
                    self._first.setdefault((edit.kind, edit.identity), (written, made))
                pieces += [text[done : edit.start], made]
                done = edit.end
        return "".join([*pieces, text[done:]])

    def _edits(self, text: str, key: str) -> Iterator[_Edit]:
        known = self._known
        for hit in known.codes.hits(text, key):
            yield _Edit(*hit[:2], hit.known.kind, hit.known.value, partial(self._code, hit, text))
        for spelling in find_dates(text, self._today) if known.birth_dates else ():
            if born := self._birth_date(spelling, text, key):
                made = partial(self._date, spelling, born, text)
                yield _Edit(*spelling.match.span(), known.birth_dates[born][0], str(born), made)
        for hit in known.phrases.hits(text, key):
            yield _Edit(*hit[:2], hit.known.kind, hit.known.value.lower(), partial(self._phrase, hit, text))
        for folded, start, end in known.pieces.find(text, key, known.shield(text)):
            yield _Edit(start, end, known.pieces[folded].kind, folded, partial(self._stand_ins.piece, text[start:end]))

    def _code(self, hit: KnownMatch, text: str) -> str:
        make = self._stand_ins
        makers = {"phone": make.phone, "card": make.card, "address": make.postcode}
        return _overlay(text[hit.start : hit.end], makers.get(str(hit.known.kind), make.code)(hit.known.value))

    def _phrase(self, hit: KnownMatch, text: str) -> str:
        known, make = hit.known, self._stand_ins
        maker = {"email": make.email, "secret": make.secret, "address": make.coordinate}.get(str(known.kind), make.text)
        if known.escaped:
            return json.dumps(maker(as_typed(known.value)))[1:-1]
        return maker(as_typed(text[hit.start : hit.end]))

    def _birth_date(self, spelling: DateMatch, text: str, key: str) -> date | None:
        """The known birth date that this spells, by either of that date's readings."""
        known, day = self._known.birth_dates, spelling.day
        if not spelling.has_year:  # a flight may fall on a birthday
            same = (born for born in known if (born.month, born.day) == (day.month, day.day))
            return next(same, None) if follows_birth_cue(text, spelling.match.start(), key) else None
        other = date(day.year, day.day, day.month) if day.day <= 12 else None
        return day if day in known else other if other in known and known[other][1] == day else None

    def _date(self, spelling: DateMatch, born: date, text: str) -> str:
        made = self._stand_ins.birth_date(born, self._today, ambiguous=self._known.birth_dates[born][1] is not None)
        swapped = spelling.has_year and spelling.day != born and made.day <= 12
        return spelling.rewrite(text, date(made.year, made.day, made.month) if swapped else made)

    def replacements(self) -> list[Replacement]:
        """What `apply` has replaced so far, in the order met."""
        return [Replacement(kind, *self._first[kind, value], count) for (kind, value), count in self._counts.items()]


def redact(value: Json, settings: RedactionSettings) -> Json:
    """A copy of one value that names nobody."""
    redactor = Redactor(settings)
    redactor.learn(value)
    return redactor.apply(value)


def _overlay(written: str, code: str) -> str:
    """Put a code in the last places of a number, keeping its prefix, spacing and letter case."""
    made = list(written)
    places = [place for place, character in enumerate(without_escapes(written)) if character.isalnum()]
    for place, character in zip(reversed(places), reversed(code), strict=False):
        made[place] = character.upper() if written[place].isupper() else character
    return "".join(made)
