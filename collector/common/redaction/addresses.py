"""Finds street addresses and postcodes in free text, and takes an address apart."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

from collector.common.function_words import FUNCTION_WORDS
from collector.common.redaction import lexicon
from collector.common.redaction.context import CAPITALS, fold, phrase_before, without_escapes
from collector.common.redaction.people import PARTICLES

PartRole: TypeAlias = Literal["number", "street", "town", "postcode", "unit", "plain"]


class AddressPart(NamedTuple):
    role: PartRole
    text: str


# Kinds of street. Those of the first line are seldom anything else, so they count in lower case too.
STREET_TYPES = "street|st|avenue|ave|road|rd|boulevard|blvd|lane|ln|crescent|parkway|pkwy|terrace|highway|hwy"
_TYPES = (
    f"{STREET_TYPES}|drive|dr|way|court|ct|place|pl|square|sq|circle|cir|close|row|trail|plaza|alley|walk|mews|grove"
    "|gardens|park|hill|heights|loop|pike|parade|quay|wharf|broadway|str|crossing|ridge|view|green|rise|esplanade"
)
_LEADING_TYPES = (
    "c/|rue|avenue|av|avda|avenida|boulevard|bd|chemin|impasse|allée|quai|place|route|via|viale|corso|piazza|vicolo|calle"
    "|carrer|carrera|paseo|plaza|camino|rua|rúa|travessa|praça|estrada|largo|ul|ulica|al|aleja|strada|jalan|ул|улица"
)
ENDINGS = (
    "stra(?:ß|ss)e|str|weg|gasse|allee|platz|damm|ufer|straat|laan|gracht|plein|kade|gatan?|vägen|väg|veien|vegen|vei"
    "|vej|gade|stræti|braut|vegur|katu|tie|kuja|polku|utca|út|tee|ulice|cesta|sokak|caddesi"
)
UNITS = frozenset(
    {"apartment", "apt", "suite", "ste", "unit", "flat", "floor", "fl", "room", "building", "bldg", "box", "psc", "#"}
)
# These say what kind of place it is, and not which.
_PLAIN = frozenset(
    map(
        fold,
        f"{_TYPES}|{_LEADING_TYPES}|strasse|weg|north|south|east|west|ne|nw|se|sw|po|no|nr|corner|des|dei|apo|fpo|dpo|utca|útja|tér".split(
            "|"
        ),
    )
)

_LETTER = r"[^\W\d_]"
_NAME = rf"(?:[{CAPITALS}](?:{_LETTER}|['\u2019-]{_LETTER}){{0,40}}+(?:(?<!\w{{5}})\.)?|\d{{1,3}}(?:st|nd|rd|th))"
_LINKS = rf"(?:(?:{'|'.join(sorted(PARTICLES))}|des|dei|degli|delle|do|e|l'|d') ?){{0,2}}"
_NAMES = rf"{_NAME}(?: {_LINKS}{_NAME}){{0,3}}"
_NAMED_STREET = rf"(?:\d{{1,6}} )?(?:\w{{1,3}}\. )?{_NAMES}(?: (?:str|st|\d{{1,5}})\b\.?)?"
_NUMBER = r"\d{1,6}(?: ?[A-Za-z](?![\w'.])|[/-]\d{1,4})?(?![\w%]|[.,:]\d)"
_START = r"(?<![\w$€£#/-])(?<!\d[.,:])"
_UNIT = rf"(?i:(?:{'|'.join(sorted(UNITS - {'#'}))})\.? ?#? ?|#)(?:\d{{1,5}}[A-Za-z]?|[A-Z]\d{{0,4}})\b"
_FLOOR = r"\d{1,2}(?:\.?[ºª°](?: ?[A-Z]\b)?|(?:st|nd|rd|th) (?i:floor))"
_LETTERED_POSTCODE = r"[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d"
_POSTCODE = (
    rf"(?:(?i:{_LETTERED_POSTCODE})|\d{{5}}-\d{{3,4}}|\d{{2,4}}-\d{{3,4}}|\d{{4}} ?[A-Z]{{2}}|\d{{3}} \d\d|\d{{4,6}})"
)
_ENDS = r"(?![\w%]|[.,:/-]\d)"

_STREET = re.compile(
    rf"{_START}(?:{_NUMBER},? ){{0,2}}(?:"
    rf"(?<=\w )(?:{_NAME} ){{1,4}}(?=[A-Z])(?i:{_TYPES})\b(?: [NS][EW]\b)?(?P<typed>)"
    rf"|(?:{_NAME} ){{1,3}}(?:(?i:{STREET_TYPES}|stra(?:ß|ss)e|str|weg|allee|platz)"
    rf"|(?:\w++ )?(?:utca|útja|út|tér|tee))\.? {_NUMBER}"
    rf"|(?i:{_LEADING_TYPES})(?:(?<![a-z]{{4}})\.)? {_LINKS}"
    rf"(?:(?<=de )\w++ |(?<=des )\w++ )?{_NAMES}(?P<leading>,? {_NUMBER})?"
    rf"|(?:{_NAME} )?(?P<compound>[{CAPITALS}][\w-]{{2,40}}?(?:{ENDINGS}))\.? {_NUMBER}"
    rf"|(?i:p\.? ?o\.? box|post office box|postfach|postbus|apartado|(?:psc|unit) \d{{1,5}},? box) \d{{1,6}}"
    r"|(?i:(?:(?:uss|usns|usnv|uscgc) \w++\s++)?[adf]po a[aep] \d{5})"
    r")"
)
_UNCAPITALIZED = re.compile(
    rf"{_START}{_NUMBER} (?P<name>(?:[\w'-]{{1,20}} ){{1,3}}?)(?P<type>{_TYPES})\b", re.IGNORECASE
)
_CORNER = re.compile(rf"(?i:(?:corner|intersection) of) {_NAMED_STREET} (?:and|&) {_NAMED_STREET}")
_DEVICE = re.compile(r"(?i)\b(?:[gtm]b|usb|ssd|hard|flash|disk|thumb|wheel|test) ")  # as in 2 TB Hard Drive
# A name and a number, in either order, is an address only where the words around it say so.
_POSSIBLE = re.compile(
    rf"{_START}(?:(?P<before>(?:{_NUMBER},? ){{1,2}})(?:\w{{1,3}}\. )?{_NAMES}(?P<after>(?: \w{{1,6}}\.?)? {_NUMBER})?"
    rf"|{_NAMES}(?: \w{{1,2}}\.)? {_NUMBER})"
)
_POSSIBLE_IN_ANY_CASE = re.compile(
    rf"{_START}(?:{_NUMBER},? ){{0,2}}(?:(?!(?:{'|'.join(FUNCTION_WORDS)}) ){_LETTER}{{2,30}}+\.? ){{1,3}}?{_NUMBER}"
)
_ADDRESS_CUE = re.compile(
    r"(?:^| )(?:(?:address(?:es)?|addr|adresse|anschrift|direccion|indirizzo|endereco|adres)(?: [a-z]+){0,4}"
    r"|(?:lives?|living|lived|resides?|staying|located|based|situated|is|meet(?: me)?|off) (?:at|on|in)"
    r"|(?:moved?|moving|relocated|send|sent|ship|shipped|deliver|delivered|mail|mailed|return)(?: [a-z]+){0,2} to"
    r"|wohne in der|vivo en|j habite au|abito in|moro na)$"
)
_FOLLOWING = re.compile(
    rf"\.?(?P<gap>[\s,>(*-]{{1,12}}+)(?:(?P<unit>{_UNIT}|{_FLOOR})|(?P<postcode>{_POSTCODE}){_ENDS}"
    rf"|(?P<word>{_LETTER}(?:{_LETTER}|['\u2019-]{_LETTER}){{0,40}}+)(?![\w:@(]))"
)
_LONE_POSTCODE = re.compile(rf"{_START}(?:(?P<lettered>{_LETTERED_POSTCODE})|(?i:{_POSTCODE})){_ENDS}")
_POSTCODE_CUE = re.compile(
    r"(?:^| )(?:zip|zipcode|postcode|post code|postal|plz|postleitzahl|cep|pincode)(?: (?:code|is|s|of|to|was|es|est"
    r"|ist|lautet|number|as|should be|would be))*$"
)
_PART = re.compile(
    rf"(?P<postcode>\b{_POSTCODE}{_ENDS})|\d+(?:(?:st|nd|rd|th)\b)?|(?:(?![ºª]){_LETTER}|[\u0300-\u036f])+|[,\n#]"
)
_LONGEST_TAIL = 12


def find_addresses(text: str, key: str = "") -> Iterator[tuple[int, int]]:
    """Each with its unit, town and postcode. They may overlap."""
    if not any(map(str.isdecimal, text)):
        return
    plain = without_escapes(text)
    for start, end in sorted({*_streets(plain), *_possible_streets(plain, key)}):
        yield start, _tail(plain, end)[0]


def _is_street(match: re.Match[str]) -> bool:
    text, numbered = match.string, match[0][0].isdecimal()
    if name := match["compound"]:
        return not (lexicon.is_ordinary(name) or lexicon.is_given_name(name))
    if match["typed"] is None:
        return numbered or bool(match["leading"]) or bool(re.search(r"\d", match[0]))
    if not numbered or re.search(rf"(?i:{STREET_TYPES})$", match[0]) or _tail(text, match.end())[1]:
        return numbered
    # "3 Bedroom Place" is a count of something, unless the words before it say otherwise.
    counted = re.match(r"\d ", match[0]) and all(map(lexicon.is_ordinary, match[0].split()[1:]))
    placed = re.search(r"(?:at|on|is|address)$", phrase_before(text, match.start()))
    return not _DEVICE.search(match[0]) and bool(placed or not counted)


def _streets(text: str) -> Iterator[tuple[int, int]]:
    yield from (match.span() for match in _STREET.finditer(text) if _is_street(match))
    yield from (match.span() for match in _CORNER.finditer(text))
    for match in _UNCAPITALIZED.finditer(text):
        name = fold(match["name"]).split()
        sure = re.fullmatch(STREET_TYPES, match["type"].lower()) or _tail(text, match.end())[1]
        if FUNCTION_WORDS.intersection(name) or _DEVICE.search(match[0]):
            continue
        if sure or _ADDRESS_CUE.search(phrase_before(text, match.start())):
            yield match.span()


def _possible_streets(text: str, key: str) -> Iterator[tuple[int, int]]:
    caseless = text[1:].islower()
    for match in (_POSSIBLE_IN_ANY_CASE if caseless else _POSSIBLE).finditer(text):
        start, names = match.start(), re.findall(rf"{_LETTER}{{2,}}", match[0])
        if not names or any(fold(name) in lexicon.months() or lexicon.is_brand(name) for name in names):
            continue
        language = lexicon.language_of(text[max(0, start - 100) : start + 100])
        unknown = any(len(name) > 3 and not lexicon.is_ordinary(name, language) for name in names) and not (
            lexicon.is_place(" ".join(names)) or (" ".join(names).isupper() and not text.isupper())
        )
        if not unknown and (caseless or not match["before"]):
            continue
        between_numbers = not caseless and match["before"] and match["after"] and len(match["before"]) > 3
        evidence = unknown + bool(between_numbers) + _tail(text, match.end())[1]
        if evidence > 1 or (unknown and _ADDRESS_CUE.search(phrase_before(text, start, key))):
            yield start, match.end()


def _tail(text: str, end: int) -> tuple[int, bool]:
    """Where the unit, town, region and postcode that follow a street end, and whether a unit or postcode is there."""
    at, telling, caseless = end, False, text[max(0, end - 12) : end].islower()
    language = lexicon.language_of(text[max(0, end - 100) : end + 100])
    for _ in range(_LONGEST_TAIL):
        match = _FOLLOWING.match(text, at)
        if not match or (match[0][0] == "." and match["word"] and "," not in match["gap"] and "\n" not in match["gap"]):
            break
        at = match.end()
        if word := match["word"]:
            ordinary = lexicon.is_ordinary(word, language) and fold(word) not in PARTICLES
            if fold(word) in FUNCTION_WORDS and not (len(word) == 2 and word.isupper()):
                break
            if word[0].islower() and ordinary and len(word) > 1 and not caseless:
                break
            # An ordinary word is taken in only on the way to something that belongs.
            end = end if ordinary or (word[0].islower() and not caseless) else at
        else:
            end, telling = at, True
    return end, telling


def find_postcodes(text: str, key: str = "") -> Iterator[tuple[int, int]]:
    """Those that stand by themselves."""
    plain = without_escapes(text)
    for match in _LONE_POSTCODE.finditer(plain):
        after_state = re.search(r"[a-z], [A-Z]{2},? $", plain[max(0, match.start() - 8) : match.start()])
        if (
            (match["lettered"] and " " in match[0])
            or (after_state and match[0][:5].isdecimal() and len(match[0]) in (5, 10))
            or _POSTCODE_CUE.search(phrase_before(plain, match.start(), key))
        ):
            yield match.span()


def is_well_known(place: str) -> bool:
    """A model may need to know it, and it names nobody."""
    return lexicon.is_place(place) or (lexicon.is_town(place) and all(map(lexicon.is_proper, place.split()[-1:])))


def split_address(address: str, keep_cities: bool = True) -> list[AddressPart]:
    """Its numbers and words in order. Kinds of street, regions and large cities are `plain`."""
    tokens = list(_PART.finditer(without_escapes(address)))
    texts = [token[0] for token in tokens]
    known = {
        index
        for size in (1, 2, 3)
        for first in range(len(texts))
        if (is_well_known if keep_cities else lexicon.is_region)(" ".join(texts[first : first + size]))
        for index in range(first, first + size)
    }
    parts: list[AddressPart] = []
    named = past_street = False
    for index, token in enumerate(tokens):
        text, folded = token[0], fold(token[0])
        after_unit = bool(parts) and parts[-1].role == "unit"
        if text in ",\n":
            past_street = named
        elif folded in UNITS:
            parts.append(AddressPart("unit", text))
            past_street = named
        elif token["postcode"] and not after_unit and (past_street or not text.isdecimal()):
            parts.append(AddressPart("postcode", text))
        elif text.isdecimal() or (token["postcode"] and text[0].isdecimal()):
            parts += [AddressPart("number", digits) for digits in re.findall(r"\d+", text)]
            past_street = named
        elif len(text) < 3 or folded in _PLAIN | PARTICLES | FUNCTION_WORDS:
            parts.append(AddressPart("plain", text))
            past_street = past_street or (named and folded in _PLAIN)
        elif past_street:
            region = index in known or (len(text) == 3 and not text.istitle())
            parts.append(AddressPart("plain" if region else "town", text))
        else:
            parts.append(AddressPart("street", text))
            named = True
    return parts
