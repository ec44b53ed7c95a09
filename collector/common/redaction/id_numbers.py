"""Finds bank and government numbers, by their form or by the words before them."""

import re
from collections.abc import Iterator
from typing import Literal, TypeAlias

from collector.common.redaction.context import phrase_before

IdKind: TypeAlias = Literal["bank", "government_id"]

_NUMBER = "(?:number|num|no|nr|#)"
_CUES: dict[IdKind, str] = {
    "bank": (
        rf"iban|bban|bsb|clabe|sort code|routing|aba|transit {_NUMBER}"
        r"|(?:bank|checking|savings|current) (?:account|acct)"
        rf"|(?:account|acct|acc|a c) {_NUMBER}|kontonummer|numero de (?:compte|cuenta)|rekeningnummer"
    ),
    "government_id": (
        rf"ssn|social security|social insurance|social|sin {_NUMBER}|passport|pasaporte|passeport|reisepass\w*|nino"
        rf"|national (?:id|identity|insurance)|ni {_NUMBER}|(?:government|gov|state|personal|tax|taxpayer|voter) id|tin"
        rf"|itin|ein|tfn|utr|tax (?:file|{_NUMBER})|(?:driver s|drivers?|driving) licen[cs]e|licen[cs]e {_NUMBER}"
        rf"|dl {_NUMBER}|nhs|medicare|medicaid|id card|identity card"
        r"|(?:my|your|^) ?id number|aadhaa?r|cpf|dni|nie|nif|curp|bsn"
        r"|pesel|personnummer|steuer ?id\w*|steuernummer|codice fiscale|securite sociale|nric|known traveler"
    ),
}
_FILLER = rf"(?: (?:{_NUMBER}|id|is|s|was|to|as|of|it|es|est|ist|e|lautet|card|code|on file|value)){{0,4}}"
_AFTER_CUE = re.compile(
    rf"(?:^| )(?:{'|'.join(f'(?P<{kind}>{cues})' for kind, cues in _CUES.items())}){_FILLER}$",
)
_EDGE, _END = r"(?<![^\W_])(?<![$€£])(?<!\w[./-])", r"(?![^\W_]|[./-]\d)"
_CANDIDATE = re.compile(
    rf"{_EDGE}(?:[A-Z]{{1,3}}[ -])?[A-Za-z]{{0,6}}+\d[A-Za-z\d]{{0,33}}+"
    rf"(?:[ ./-]\d[A-Z\d]{{0,33}}+){{0,8}}(?:[ -][A-Z]\b)?{_END}"
)
_NO_NUMBER = re.compile(r"\d{4}-[01]\d-[0-3]\d|[0-3]?\d[./][0-3]?\d[./](?:19|20)\d\d|\d+\.\d\d?")
_IBAN = re.compile(
    rf"{_EDGE}[A-Za-z]{{2}}\d\d(?:[A-Za-z\d]{{11,30}}+"
    rf"|(?:[ -](?:[A-Z\d]{{4}}|[a-z]{{4}}(?= \d))){{2,7}}(?:[ -]\d{{1,3}})?){_END}"
)
_GOVERNMENT = re.compile(
    rf"{_EDGE}(?:\d{{3}}-\d\d-\d{{4}}"  # United States
    r"|[A-CEGHJ-TW-Z]{2} \d\d \d\d \d\d [A-D]"  # United Kingdom
    r"|\d{3}\.\d{3}\.\d{3}-\d\d"  # Brazil
    r"|[A-Z]{6}\d\d[A-EHLMPR-T]\d\d[A-Z]\d{3}[A-Z]"  # Italy
    rf"|756\.\d{{4}}\.\d{{4}}\.\d\d){_END}"  # Switzerland
)
_FEWEST_DIGITS = 5


def iban_remainder(iban: str) -> int:
    """It is 1 for a valid number."""
    return int("".join(str(int(character, 36)) for character in iban[4:] + iban[:4])) % 97


def is_iban(compact: str) -> bool:
    return bool(re.fullmatch(r"[a-z]{2}\d\d[a-z\d]{11,30}", compact.lower(), re.ASCII)) and iban_remainder(compact) == 1


def find_id_numbers(text: str, key: str = "") -> Iterator[tuple[IdKind, int, int]]:
    """Each number's kind, start and end. `key` is the name of the field that holds the text."""
    for match in _IBAN.finditer(text):
        compact = re.sub("[ -]", "", match[0])
        # A mistyped one is still somebody's.
        if is_iban(compact) or re.fullmatch(r"[A-Z]{2}\d\d(?:[A-Z]{4}\d{10,22}|\d{16,26})", compact):
            yield "bank", *match.span()
    yield from (("government_id", *match.span()) for match in _GOVERNMENT.finditer(text))
    for match in _CANDIDATE.finditer(text):
        if sum(map(str.isdecimal, match[0])) >= _FEWEST_DIGITS and not _NO_NUMBER.fullmatch(match[0]):
            # In "SSN 123…" the capitals are the cue, and in "passport AB 123…" a part of the number.
            for start in (match.start(), match.start() + len(re.split(r"(?<=[A-Z][ -])", match[0])[0])):
                if start < match.end() and (cue := _AFTER_CUE.search(phrase_before(text, start, key))):
                    yield "bank" if cue["bank"] else "government_id", start, match.end()
                    break
