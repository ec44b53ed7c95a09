"""Gathers the private values of a conversation from its records and its text."""

import re
from collections.abc import Iterable, Sequence
from datetime import date
from itertools import pairwise

from collector.common.function_words import FUNCTION_WORDS
from collector.common.redaction import lexicon
from collector.common.redaction.addresses import (
    UNITS,
    AddressPart,
    find_addresses,
    find_postcodes,
    is_well_known,
    split_address,
)
from collector.common.redaction.birthdates import find_dates, follows_birth_cue
from collector.common.redaction.context import LETTER, as_typed, fold, subject, without_escapes, words
from collector.common.redaction.credentials import list_credentials
from collector.common.redaction.detection import Kind, digits_of, find
from collector.common.redaction.fields import Meaning, NamedFields, meaning_of
from collector.common.redaction.known_values import LONGEST_PHRASE, Codes, KnownValue, Phrases, compact
from collector.common.redaction.people import (
    GREETINGS,
    NAME_SHAPED,
    PARTICLES,
    TITLES,
    find_people,
    holds_name,
    is_name,
)
from collector.common.redaction.pieces import Piece, Pieces, Role, Scope, split_words
from collector.common.redaction.records import Leaf, leaves
from collector.common.redaction.surrogates import PLAIN_WORDS, SWAPPED
from schemas.jsontext import Json
from schemas.settings.miner import RedactionSettings

_PLACEHOLDERS = frozenset(
    {"anonymous", "unknown", "guest", "none", "null", "true", "false", "default", "n/a", "user", "test", "system"}
    | {"me", "customer", "admin", "support", "agent", "assistant", "string", "str", "name", "redacted"}
)
_CALLED: dict[Kind, set[str]] = {
    "user_id": {"user", "enduser", "username", "customer", "account", "member", "uid"},
    "secret": {"cvv", "cvc", "password", "passwd", "passphrase", "passcode", "pwd", "pass", "secret", "key", "token"},
}
_NAME_CUES = {"name", "surname", "first", "last", "given", "family", "firstname", "lastname", *TITLES, *GREETINGS}
_NUMBER_CUES = {"house", "street", "door", "address", "hausnummer", "1", "2", *UNITS}
_POSTCODE_CUES = frozenset({"zip", "zipcode", "code", "postcode", "postal", "plz"})
_AMOUNTS = frozenset({"amount", "total", "price", "balance", "cost", "quantity", "qty", "count"})
_LONG_PIECE = re.compile(r"[A-Za-z0-9]{12,}")
_SPACELESS = re.compile(rf"(?!{LETTER})[^\W_]")
_MODULE = re.compile(r"(?<![\w.@])(?:import |(?=\w++(?:\.[a-z_]\w*+[.( ]|\()))([A-Za-z]{3,30})")
_CODE_KINDS: Sequence[Kind] = ("phone", "card", "bank", "government_id")
_LONGEST_ADDRESS = 300


class Inventory:
    """`learn` every value, then `finish`. Free text is read last, once the records have said what is a product."""

    def __init__(self, settings: RedactionSettings, keep: Iterable[str], today: date) -> None:
        self.phrases, self.codes, self.pieces = Phrases(), Codes(), Pieces()
        self.products = Phrases()
        self.birth_dates: dict[date, tuple[Kind, date | None]] = {}  # with its other reading, if it has one
        self._kinds: set[Kind] = {*settings.kinds, "field", "text"} if settings.enabled else {"text"}
        self._fields, self._today = NamedFields(settings.fields), today
        self._read: set[tuple[str, str]] = set()
        self._prose: list[Leaf] = []
        self._things: set[str] = set()  # words that records give to something other than a person
        self._words: set[str] = set()
        self._unjoined = False
        self._marked_address: set[str] = set()  # the words and numbers of addresses that a labeller hid
        kept = [value.strip() for value in (*settings.keep, *keep) if value.strip()]
        self._kept = {*map(fold, kept), *(digits_of(value)[-10:] for value in kept if _is_number(value))}
        for value in kept:
            self.phrases.add(KnownValue(None, value))

    def __contains__(self, lowered: object) -> bool:
        """Whether the conversation has this word or value."""
        return lowered in self.phrases or lowered in self.codes or lowered in self._words

    def learn(self, value: Json, prose: bool = True) -> None:
        """Without `prose`, names and addresses are not looked for in free text."""
        if self._marked_address:
            self._note_address_fields(value)
        if self._kinds == {"text"}:
            return
        for secret in list_credentials(value):
            self.add("secret", secret)
        for leaf in leaves(value):
            meaning = meaning_of(leaf.path, leaf.siblings) if leaf.path else None
            taken = meaning and self._take_field(meaning, leaf)
            if not taken and not leaf.guessed and self._fields.hold(leaf.path):
                self.add("field", leaf.text, leaf.key)
            if (leaf.key, leaf.text) not in self._read:
                self._read.add((leaf.key, leaf.text))
                self._read_text(leaf)
                if prose and not leaf.guessed and meaning not in ("product", "label"):
                    self._prose.append(leaf)

    def _note_address_fields(self, value: Json) -> None:
        """A record with several pieces of a hidden address holds that address, whatever it calls its fields."""
        records: dict[tuple[tuple[str, ...], frozenset[str]], list[tuple[str, list[str]]]] = {}
        for leaf in leaves(value):
            named, held = words(leaf.key)[-1:], split_words(leaf.text) if len(leaf.text) < _LONGEST_ADDRESS else []
            if named and named[0] not in _AMOUNTS and held and self._marked_address.issuperset(held):
                records.setdefault((leaf.path[:-1], leaf.siblings), []).append((named[0], held))
        for fields in records.values():
            found = {word for _, held in fields for word in held}
            if len(found) > 2 and any(word in self.codes or (word in self.pieces and word.isalpha()) for word in found):
                for name, word in ((name, word) for name, held in fields for word in held if word in self.pieces):
                    if self.pieces[word].role != "swapped":
                        self.pieces[word].cues.add(name)

    def _read_text(self, leaf: Leaf) -> None:
        text = leaf.text
        if not leaf.guessed:
            self._words.update(split_words(text))
            self._things.update(name.lower() for name in _MODULE.findall(text) if not lexicon.is_english_name(name))
        if len(text) < 5:
            return
        for finding in find(text, leaf.key):
            if finding.kind in self._kinds and finding.kind != "secret":
                self._index(finding.kind, text[finding.start : finding.end], leaf.key)
        for kind, name, value in self._fields.written_in(without_escapes(text)) if not leaf.guessed else ():
            self.add(kind, value, name)

    def finish(self) -> None:
        prose, self._prose = self._prose, []
        for leaf in prose:
            self._read_prose(leaf.text, leaf.key)
        if self._unjoined:
            self._unjoined = False
            self._join_names()

    def spells_a_name(self, identifier: str) -> bool:
        found = [self.pieces[word] for word in words(identifier) if word in self.pieces]
        return len(found) > 1 or any(piece.scope == "anywhere" for piece in found)

    def _read_prose(self, text: str, key: str) -> None:
        taken = self.shield(text)
        if "birth_date" in self._kinds:
            self._add_birth_dates(text, "birth_date", key)
        for start, end in find_addresses(text, key):
            if not all(taken[start:end]):
                taken[start:end] = [True] * (end - start)
                if "address" in self._kinds:
                    self._add_address(text[start:end], "address")
        for start, end in find_postcodes(text, key) if "address" in self._kinds else ():
            self._add_postcode(text[start:end], "address", set())
        for start, end, sure in find_people(text) if "name" in self._kinds else ():
            if not all(taken[start:end]) and (sure or fold(text[start:end]) not in self._things):
                self._add_person(text[start:end], "name", sure=sure)

    def shield(self, text: str) -> list[bool]:
        """For each character, whether it is part of a product's name."""
        shielded = [False] * len(text)
        for start, end, _ in self.products.hits(text, ""):
            shielded[start:end] = [True] * (end - start)
        return shielded

    def _take_field(self, meaning: Meaning, leaf: Leaf) -> bool:
        """Note a field's value as what its name says. False if it cannot be that, or that kind is to stay."""
        text = leaf.text.strip()
        if not text or fold(text) in _PLACEHOLDERS or len(text) > _LONGEST_ADDRESS:
            return False
        match meaning:
            case "product" | "label":
                self._things.update(split_words(text))
                if meaning == "product" and " " in text and not leaf.guessed:
                    self.products.add(KnownValue(None, text))
            case "user_id" if "user_id" in self._kinds and not leaf.guessed:
                self.add("user_id", text, leaf.key)
                return True
            case "birth_date" if "birth_date" in self._kinds:
                return self._add_birth_dates(text, "birth_date")
            case "given" | "family" | "person" | "party" if "name" in self._kinds:
                if named := holds_name(meaning, text, leaf.guessed):
                    self._add_person(text, "name", meaning if meaning in ("given", "family") else None)
                return named
            case "street" | "house_number" | "town" | "postcode" | "coordinate" if "address" in self._kinds:
                return self._take_address(meaning, text, leaf)
        return False

    def _take_address(self, meaning: Meaning, text: str, leaf: Leaf) -> bool:
        numbered, guessed = any(map(str.isdecimal, text)), leaf.guessed
        if meaning == "coordinate" and re.fullmatch(r"-?\d{1,3}\.\d{3,}", text):
            self.phrases.add(KnownValue("address", text))
        elif meaning == "postcode" and numbered and re.fullmatch(r"[^\W_]{2,6}(?:[ -]?[^\W_]{2,4})?", text):
            self._add_postcode(text, "address", set())
        elif meaning == "town" and NAME_SHAPED.fullmatch(text) and not guessed:
            self._things.update(split_words(text))
            if not is_well_known(text):
                self._add_parts([AddressPart("town", word) for word in split_words(text) if len(word) > 2], "address")
        elif meaning == "house_number" and numbered and len(text) < 16:
            self._add_parts(split_address(text), "address")
        elif meaning == "street" and _is_postal(text) and (numbered or (not guessed and not text.islower())):
            spans = list(find_addresses(text, "address")) if guessed else []
            self._add_address(text[slice(*spans[0])] if spans else text, "address")
        else:
            return False
        # Whatever the field is called, its own value does not stay.
        for word in split_words(text) if meaning != "coordinate" else ():
            if word in self.pieces:
                self.pieces[word].cues.update(words(leaf.key)[-1:])
        return True

    def add(self, kind: Kind, value: str, field: str = "") -> None:
        """Note one value of a kind. A user id that is an email, say, is treated as an email."""
        value = value.strip()
        if kind not in self._kinds:
            return
        found = find(value, field) if kind != "secret" else []
        if found and (found[0].start, found[0].end) == (0, len(value)):
            self._index(found[0].kind, value, field)
        elif kind == "text":
            self._add_marked(value)
        elif fold(value) not in _PLACEHOLDERS:
            self._index(kind, value, field)
        if kind == "user_id" and "name" in self._kinds:
            self._prose.append(Leaf((), frozenset(), value))

    def _add_marked(self, text: str) -> None:
        """What a labeller hid gets the stand-ins of what it is. Its pieces follow wherever they stand."""
        spelt = [spelling for spelling in find_dates(text, self._today) if spelling.match[0] == text]
        if any(spelling.has_year for spelling in spelt):
            self._add_birth_dates(text, "text")
        elif len(text) <= _LONGEST_ADDRESS and (0, len(text.rstrip("."))) in [
            (start, min(end, len(text.rstrip(".")))) for start, end in find_addresses(text, "address")
        ]:
            self._add_address(text, "text")
        elif is_name(text):
            self._add_person(text, "text")
            self.phrases.add(KnownValue("text", text, exact_case=len(text) < 4))
        else:
            self._index("text", text, "")
            for start, end in find_addresses(text, "address"):
                self._add_address(text[start:end], "text")
            for word in re.findall(r"\b[^\W\d_a-z][^\W\d_]+|\b\d{4,}\b", text):
                if fold(word) not in {*self._kept, *PLAIN_WORDS, *FUNCTION_WORDS}:
                    self.phrases.add(KnownValue("text", word, exact_case=lexicon.is_ordinary(word) or len(word) < 4))

    def _index(self, kind: Kind, value: str, field: str) -> None:
        if fold(value) in self._kept or not any(map(str.isalnum, value)):
            return
        if kind in _CODE_KINDS:
            if digits_of(value)[-10:] not in self._kept:
                self.codes.add(kind, as_typed(value))
            return
        # An amount or a count may happen to equal a short number, so such a one is replaced only where it is named.
        common = kind != "text" and (len(value) == 1 or (_is_number(value) and len(digits_of(value)) < 5))
        called = {subject(tuple(word for word in words(field) if word not in ("id", "ids")))}
        cues = frozenset((called | _CALLED.get(kind, set())) if common else ())

        self.phrases.add(KnownValue(kind, value, exact_case=kind == "secret" or len(value) < 4, only_after=cues))
        for piece in _LONG_PIECE.findall(value) if len(value) > LONGEST_PHRASE else ():
            self.phrases.add(KnownValue(kind, piece, exact_case=True))

    def _add_person(self, name: str, kind: Kind, role: Role | None = None, sure: bool = True) -> None:
        if fold(name) in self._kept:
            return
        self._unjoined = True
        if _SPACELESS.search(name):
            for word in name.split():
                self.pieces.add(fold(word), Piece(kind, role or "family"))
                self.phrases.add(KnownValue(kind, word))
            return
        named = [word for word in split_words(name) if len(word) > 1 and word not in TITLES | self._kept]
        named = [word for word in named if word not in PARTICLES] or named
        if not named:
            return
        family = (
            0
            if "," in name
            or (len(named) == 1 and lexicon.is_family_name(named[0]) and not lexicon.is_given_name(named[0]))
            else len(named) - 1 or None
        )
        for place, word in enumerate(named):
            distinct = len(word) > 2 and not (lexicon.is_ordinary(word) or word in lexicon.months())
            scope: Scope = "capitalized" if not distinct else "anywhere" if sure and len(word) > 3 else "prose"
            own = role or ("family" if place == family else "given")
            self.pieces.add(word, Piece(kind, own, scope, set(named) - {word}, set(_NAME_CUES)))

    def _join_names(self) -> None:
        """A first name and a surname from two fields may stand side by side, or run together as in `jsmith`."""
        given, family = (
            [word for word, piece in self.pieces.items() if piece.role == role and not piece.joins]
            for role in ("given", "family")
        )
        for words_, others in ((given, set(family)), (family, set(given))):
            for word in words_:
                self.pieces[word].neighbours = self.pieces[word].neighbours | others if len(others) < 50 else others
        firsts, initials = set(given), {word[0]: f"{word}." for word in reversed(given)}
        lasts = set(family)
        for word in [word for word in self._words if 4 < len(word) < 40 and word not in self.pieces]:
            splits = [(word[:at], word[at:]) for at in range(2, len(word) - 1)]
            joins = [(a, b) for a, b in splits if (a in firsts and b in lasts) or (a in lasts and b in firsts)]
            if word[1:] in lasts and word[0] in initials:
                joins.append((initials[word[0]], word[1:]))
            if joins and not lexicon.is_ordinary(word):
                self.pieces.add(word, Piece(self.pieces[joins[0][1]].kind, "family", "anywhere", joins=joins[0]))

    def _add_address(self, address: str, kind: Kind) -> None:
        if fold(address) not in self._kept:
            self._marked_address.update(split_words(address) if kind == "text" else ())
            self._add_parts(split_address(address, keep_cities=kind != "text"), kind)

    def _add_parts(self, parts: Sequence[AddressPart], kind: Kind) -> None:
        folded = [fold(part.text) for part in parts]
        beside: list[set[str]] = [set() for _ in parts]
        for left, right in pairwise(range(len(parts))):
            beside[left].add(folded[right])
            beside[right].add(folded[left])
        for (role, text), word, neighbours in zip(parts, folded, beside, strict=True):
            neighbours -= FUNCTION_WORDS
            if role == "postcode":
                self._add_postcode(text, kind, neighbours)
            elif role == "number":
                scope: Scope = "anywhere" if len(word) > 4 else "never"
                self.pieces.add(word, Piece(kind, role, scope, neighbours, set(_NUMBER_CUES)))
                self._add_swapped(SWAPPED.keys() & UNITS if neighbours & UNITS else set(), word, kind)
            elif word in ("aa", "ae", "ap"):
                self._add_swapped(SWAPPED.keys() & neighbours, word, kind)
            elif role in ("street", "town") and word not in self._kept:
                distinct = word.isalpha() and not (
                    lexicon.is_ordinary(word) or (kind != "text" and is_well_known(word))
                )
                if role == "street":
                    neighbours |= {"blvd", *SWAPPED.keys() - UNITS}
                    self._add_swapped(SWAPPED.keys() - UNITS, word, kind)
                scope = "prose" if distinct else "capitalized" if role == "town" else "never"
                cues = {"street"} if role == "street" else {"city", "town"}
                self.pieces.add(word, Piece(kind, role, scope, neighbours, cues))

    def _add_swapped(self, kinds_of_place: set[str], beside: str, kind: Kind) -> None:
        for word in kinds_of_place:
            self.pieces.add(word, Piece(kind, "swapped", neighbours={beside}))

    def _add_postcode(self, text: str, kind: Kind, neighbours: set[str]) -> None:
        code = compact(as_typed(text))
        if fold(text) in self._kept:
            return
        if code.isdecimal() and len(code) < 5:
            self.pieces.add(code, Piece(kind, "number", "never", neighbours, set(_POSTCODE_CUES)))
            return
        self.codes.add("address", code)
        if code.isdecimal() and len(code) == 9:
            self.codes.add("address", code[:5])

    def _add_birth_dates(self, text: str, kind: Kind, cued_in: str | None = None) -> bool:
        """All of the text's dates, or with `cued_in`, which is its field, those that are called birth dates."""
        readings: dict[tuple[int, int], list[date]] = {}
        for spelling in find_dates(text, self._today):
            cued = cued_in is None or follows_birth_cue(text, spelling.match.start(), cued_in)
            if cued and fold(spelling.match[0]) not in self._kept and (spelling.has_year or cued_in is not None):
                readings.setdefault(spelling.match.span(), []).append(spelling.day)
        for first, *others in readings.values():
            if not any(day in self.birth_dates for day in (first, *others)):
                self.birth_dates[first] = kind, next((day for day in others if day != first), None)
        return bool(readings)


def _is_number(value: str) -> bool:
    return any(map(str.isdecimal, value)) and not any(map(str.isalpha, value))


def _is_postal(text: str) -> bool:
    """An `address` may as well be a mailbox, a host, a wallet or a piece of code."""
    return not re.search(r"[@=(_]|://|^0x|\d\.\d|\w\w\.\w|:\w", text) and (" " in text or text.isalpha())
