"""Makes stand-ins that look like the values they replace.

A stand-in depends on the order in which values are met, never on a hash of the value: a hashed phone number is found
again by trying them all.
"""

import hashlib
import itertools
import re
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from datetime import date, timedelta

from collector.common.redaction import lexicon
from collector.common.redaction.addresses import ENDINGS
from collector.common.redaction.birthdates import age, ordinal_suffix
from collector.common.redaction.context import fold
from collector.common.redaction.credentials import SECRET_PREFIX
from collector.common.redaction.detection import passes_luhn
from collector.common.redaction.id_numbers import iban_remainder, is_iban
from collector.common.redaction.pieces import Piece

_DOMAINS = ("example.com", "example.org", "example.net")
# Within a longer value, these say what it is and not whose.
PLAIN_WORDS = frozenset(
    {"u", "usr", "user", "uid", "id", "cus", "cust", "customer", "mr", "mrs", "ms", "dr", "the", "inc", "ltd"}
    | {"street", "st", "avenue", "ave", "road", "rd", "drive", "boulevard", "suite", "apt", "flat"}
)
_PIECE = re.compile(r"(?P<date>\d{4}-[01]\d-[0-3]\d(?!\d))|[^\W_]+")
_HEXADECIMAL = re.compile(r"(?=.*\d)(?=.*[a-f])[0-9a-f]{4,}")
_PREFIX = re.compile(SECRET_PREFIX)
_STREET_ENDING = re.compile(rf"(?:{fold(ENDINGS)})$")
_ATTEMPTS = 200
_POOLS = {
    "female": """Alice Bianca Carmen Clara Diana Elena Erica Fiona Gloria Greta Helen Irene Joanna Karina Leila Lydia
        Marta Monica Nadia Naomi Paula Priya Renata Sonia Talia Teresa Ursula Valerie Wendy Yvonne""",
    "male": """Adrian Andre Bruno Colin Damian Dennis Edgar Felix Gavin Hector Isaac Jonas Kenji Leon Marcus Neil Oscar
        Owen Pablo Rafael Ramon Simon Stefan Tariq Tobias Trevor Vincent Walter Xavier Zachary""",
    "family": """Abbott Alvarez Barlow Bennett Castillo Chandra Conway Dalton Delgado Ellison Ferreira Fletcher
        Haddad Hartley Ibarra Jennings Keller Larsen Lindqvist Marino Mendoza Navarro Okafor Osborne Prescott Quinlan
        Ramsey Reyes Sandoval Sato Thornton Underwood Vargas Wagner Whitaker Yamada Yates Zamora Zimmerman""",
    "street": """Alder Ashgrove Beacon Birchwood Bramble Briar Chapel Chestnut Clover Cypress Foxglove Granite Hawthorn
        Hazel Heron Juniper Kestrel Larch Laurel Linden Magnolia Meadow Orchard Poplar Quarry Rowan Sycamore Tamarack
        Thistle Walnut""",
    "town": """Ashford Bayside Brookfield Clayton Eastwood Fairview Glenwood Greenville Hillsboro Kingsport Lakewood
        Marion Milford Newport Oakdale Riverton Rockville Shelby Westfield Woodbury""",
}
_SYLLABLES = ("ton", "ley", "ford", "man", "well", "ham", "son", "by", "wick", "den")
# Kinds of street and unit change places with their like. An abbreviation stays one, so "St" still means "Street".
_ALIKE = """suite/apartment ste/apt street/avenue st/ave road/lane rd/ln drive/court dr/ct rue/chemin rua/travessa
    via/viale calle/paseo strasse/allee apo/fpo"""
SWAPPED = {word: other for pair in _ALIKE.split() for word, other in itertools.permutations(pair.split("/"))}
SWAPPED["dpo"] = "apo"  # which service a military address belongs to


class Surrogates:
    """Gives one stand-in for one value, and different ones for different values."""

    def __init__(self, seed: str, real: Container[str], pieces: Mapping[str, Piece]) -> None:
        """`real` holds values in lower case that no stand-in may equal."""
        self._seed, self._real, self._pieces = seed, real, pieces
        self._given: dict[tuple[str, str], str] = {}
        self._taken: set[str] = set()
        self._counters: dict[str, Iterator[int]] = {}
        self._domains: dict[str, int] = {}

    def _once(self, kind: str, value: str, make: Callable[[int], str]) -> str:
        if (kind, value) not in self._given:
            # Very short values have few stand-ins, so the search is bounded.
            for number in itertools.islice(self._counters.setdefault(kind, itertools.count(1)), _ATTEMPTS):
                made = make(number)
                if made != value and made not in self._taken and made.lower() not in self._real:
                    break
            self._given[kind, value] = made
            self._taken.add(made)
        return self._given[kind, value]

    def email(self, address: str) -> str:
        """Addresses that shared a domain still do."""
        plain = address.lower().replace("%40", "@")
        index = self._domains.setdefault(plain.rpartition("@")[2], len(self._domains))
        domain = _DOMAINS[index] if index < len(_DOMAINS) else f"mail{index + 1}.example.com"
        made = self._once("email", plain, lambda number: f"user{number}@{domain}")
        return made if "@" in address else made.replace("@", "%40")

    def phone(self, national: str) -> str:
        """As many digits. Ten of them fall in the range that North America keeps for fiction."""

        def make(number: int) -> str:
            if len(national) == 10:
                return f"{202 + number // 100 % 790}55501{number % 100:02}"
            return f"{national[0]}55{number:0{len(national)}}"[:3] + f"{number:0{len(national)}}"[3 - len(national) :]

        return self._once("phone", national, make)

    def card(self, digits: str) -> str:
        """A valid number of the same brand. The last four stay, since "the card ending in 4242" must still be true."""

        def make(number: int) -> str:
            middle = f"{number:0{len(digits)}}"[7 - len(digits) :]
            return next(made for check in range(10) if passes_luhn(made := f"{digits[:2]}{middle}{check}{digits[-4:]}"))

        return self._once("card", digits, make)

    def secret(self, value: str) -> str:
        """Plainly not a secret, so that no scanner blocks the commit."""
        prefix = _PREFIX.match(value) if len(value) >= 16 else None
        kept = prefix[0] if prefix else ""
        blank = ["0" if c.isdigit() else "X" if c.isupper() else "x" if c.isalpha() else c for c in value[len(kept) :]]
        places = [index for index, character in enumerate(blank) if character.isalnum()]

        def make(number: int) -> str:
            made = list(blank)
            for place, digit in zip(reversed(places), reversed(str(number)), strict=False):
                made[place] = digit
            return kept + "".join(made)

        return self._once("secret", value, make)

    def code(self, code: str) -> str:
        """A bank or government number, in lower case. An IBAN keeps its country, and stays valid."""

        def make(number: int) -> str:
            if not re.fullmatch(r"[a-z]{2}\d\d\w{11,}", code):
                return self._digits(code, number)
            made = f"{code[:2]}00{self._digits(code[4:], number)}"
            return f"{code[:2]}{98 - iban_remainder(made):02}{made[4:]}" if is_iban(code) else code[:4] + made[4:]

        return self._once("code", code, make)

    def postcode(self, code: str) -> str:
        """Its start stays, so that it still fits the state or the region."""
        if len(code) == 9 and code.isdecimal():
            return self.postcode(code[:5]) + self.code(code[5:])
        kept = 2 if len(code) > 4 else 1
        return self._once("word", code, lambda number: code[:kept] + self._digits(code[kept:], number))

    def coordinate(self, degrees: str) -> str:
        """Within about ten kilometres."""
        kept = degrees.index(".") + 2
        return self._once("coordinate", degrees, lambda number: degrees[:kept] + self._digits(degrees[kept:], number))

    def birth_date(self, born: date, today: date, ambiguous: bool = False) -> date:
        """Another day and month that give the same age. If `ambiguous`, also when read with the two swapped."""

        def swap(day: date) -> date:
            return date(day.year, day.day, day.month)

        def distance(day: date) -> tuple[bool, ...]:
            readable = day.day <= 12 and day.day != day.month
            both = ambiguous and not (readable and age(swap(day), today) == age(swap(born), today))
            return ambiguous and not readable, both, day.month == born.month, day.year != born.year

        def make(number: int) -> str:
            nearby = (born + timedelta(days=days) for days in range(-365, 366))
            days = [day for day in nearby if day.day != born.day and age(day, today) == age(born, today)]
            days = [day for day in days if day <= today or born > today] or [born - timedelta(days=1)]
            best = min(map(distance, days))
            return str(self._choose([day for day in days if distance(day) == best], number))

        return date.fromisoformat(self._once("date", str(born), make))

    def piece(self, written: str) -> str:
        """For a word or number of a name, an address or an id, in the same letter case."""
        made = self._piece(fold(written))
        if written.isupper() and len(written) > 1:
            return made.upper()
        return made.title() if not written[0].islower() and made.isalpha() else made

    def _piece(self, word: str) -> str:
        piece = self._pieces.get(word)
        if piece and piece.joins:
            initial, name = piece.joins
            return (self._piece(initial[:-1])[0] if initial.endswith(".") else self._piece(initial)) + self._piece(name)
        role = piece.role if piece else "word"
        if role == "swapped":
            return SWAPPED[word]
        if role == "street" and word[0].isdecimal():
            number = self._piece(word[:-2])
            return number + ordinal_suffix(int(number))
        if role in ("word", "number"):
            return self._once("word", word, lambda number: self._word(word, number))
        pool = (lexicon.gender_of(word) or "female") if role == "given" else role
        ending = _STREET_ENDING.search(word) if role == "street" and len(word) > 6 else None
        return self._once("word", word, lambda _: self._from_pool(pool)) + (ending[0] if ending else "")

    def _from_pool(self, pool: str) -> str:
        """Once a pool runs out, its names come again with further syllables."""
        names = _POOLS[pool].lower().split()
        rounds, place = divmod(next(self._counters.setdefault(pool, itertools.count())), len(names))
        name = names[(place + self._draw(0, 1)[0]) % len(names)]
        return name + "".join(_SYLLABLES[int(digit)] for digit in str(rounds - 1)) if rounds else name

    def text(self, value: str) -> str:
        """Word by word, so that "Mia Li", `first_name: Mia` and `mia_li_36` still agree with each other."""
        telling = any(piece[0].lower() not in PLAIN_WORDS for piece in _PIECE.finditer(value))

        def replace(piece: re.Match[str]) -> str:
            word = piece[0]
            if piece["date"]:
                return self._once(
                    "date", word, lambda number: str(date(1980, 1, 1) + timedelta(days=397 * number % 9973))
                )
            if word.lower() in PLAIN_WORDS and telling:
                return word
            if fold(word) in self._pieces:
                return self.piece(word)
            made = self._piece(fold(word))
            return "".join(new.upper() if old.isupper() else new for old, new in zip(word, made, strict=False))

        return _PIECE.sub(replace, value)

    def _draw(self, number: int, length: int) -> bytes:
        return hashlib.shake_128(f"{self._seed} {number}".encode()).digest(length)

    def _choose(self, days: Sequence[date], number: int) -> date:
        return days[int.from_bytes(self._draw(number, 4)) % len(days)]

    def _digits(self, code: str, number: int) -> str:
        """Other digits, and the same letters. No digit is a leading zero, as the code may be sent as a number."""
        draws = self._draw(number, len(code))
        return "".join(str(1 + draw % 8) if c.isdecimal() else c for c, draw in zip(code, draws, strict=True))

    def _word(self, word: str, number: int) -> str:
        draws = self._draw(number, len(word))
        hexadecimal = _HEXADECIMAL.fullmatch(word)
        made = []
        for index, (character, draw) in enumerate(zip(word, draws, strict=True)):
            if character.isdigit():
                choices = "123456789" if index == 0 else "0123456789"  # a number keeps its length
            else:
                choices = "abcdef" if hexadecimal else "aeiou" if character in "aeiouy" else "bdfgklmnprstv"
            made.append(choices[draw % len(choices)])
        return "".join(made)
