"""What a field holds, going by its name and by the record around it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Literal, TypeAlias

from collector.common.redaction.birthdates import BIRTH_WORDS
from collector.common.redaction.context import NOT_PROSE, words

# A `party` may be a person or a company, and only its value can tell. A `product` or a `label` names a thing.
Meaning: TypeAlias = Literal[
    "given", "family", "person", "party", "street", "house_number", "town", "postcode", "coordinate", "birth_date",
    "user_id", "product", "label",
]  # fmt: skip

_PEOPLE = (
    "person|people|customer|user|passenger|travell?er|guest|patient|employee|student|member|contact|holder|cardholder"
    "|applicant|candidate|tenant|driver|spouse|child|children|dependent|attendee|participant|caller|buyer|subscriber"
    "|insured|profile|doctor|physician|guardian|shipping|billing"
)
_PARTIES = (
    "recipient|sender|owner|author|assignee|reporter|requester|manager|beneficiary|payee|payer|client|organi[sz]er"
    "|reviewer|to|from|by|name on card"
)
_PRODUCTS = (
    "product|item|sku|variant|plan|hotel|restaurant|company|organi[sz]ation|org|merchant|store|airline|brand|tool"
    "|function|package|library|repo|repository|app|game|book|movie|venue|model"
)
THING_WORDS = frozenset(
    {"color", "colour", "material", "brand", "manufacturer", "category", "style", "finish", "make", "model", "status"}
    | {"type", "city", "state", "country", "province", "region", "origin", "destination", "size", "airport"}
)
_ADDRESS = re.compile(r"address|addr\b|street|\bzip|post ?code|postal|shipping|billing|residence|\bhome\b")
_OF_A_PERSON = re.compile(
    rf"(?:^| )(?:e ?mail(?: address)?|phone(?: number)?|mobile|gender|age|ssn|passport|surname|{BIRTH_WORDS})$"
    r"|^(?:first|last) name$|^(?:customer|patient|employee|passenger|student|member) id$"
)
_OF_A_PRODUCT = re.compile(
    r"(?:^| )(?:price|sku|(?:product|item|variant) id|quantity|qty|stock|rating|cuisine|version|brand|isbn|category)\b"
)
# A name counts when it ends in one of these: `billing_zip`, `enduser.id`.
_ENDINGS: dict[Meaning, str] = {
    "user_id": "user ids?|userid|enduser id|customer id|user name|username|screen name",
    "given": "(?:first|given|middle|fore|nick|preferred|f) ?names?|vorname|prenom|nombre",
    "family": "(?:last|family|sur|maiden|l) ?names?|nachname|apellidos?|cognome|sobrenome|achternaam",
    "person": rf"(?:{_PEOPLE}|legal|real) ?(?:full )?names?|name on (?:card|account)",
    "party": rf"(?:full|display) ?name|(?:{_PARTIES}|{_PEOPLE})s?(?: name)?",
    "birth_date": rf"(?:{BIRTH_WORDS})(?: date| day| on)?",
    "postcode": "zip(?: ?code)?|post(?:al)? ?code|postal|plz|postleitzahl|cep|pincode|codigo postal|code postal",
    "house_number": "(?:house|street|building|apartment|apt|suite|flat|door) (?:number|no|nr)|apartment|apt|hausnummer",
    "street": r"(?:address|addr|street|strasse|adresse|direccion)(?: (?:name|lines?))?(?: ?\d)?",
    "product": rf"(?:{_PRODUCTS})s?(?: name| title)?",
}
_ENDING = re.compile(rf"(?:^| )(?:{'|'.join(f'(?P<{meaning}>{names})' for meaning, names in _ENDINGS.items())})$")
_NOT_POSTAL = re.compile(r"(?:^| )(?:e ?mail|ip|ipv \d|mac|web|wallet|contract|server|host|memory|remote|bind) addr")
_WITHIN_AN_ADDRESS: dict[Meaning, re.Pattern[str]] = {
    "street": re.compile(r"line ?\d?|lines|road|formatted"),
    "house_number": re.compile("number|no|unit|suite|flat|house|building"),
    "town": re.compile(r"(?:.* )?(?:city|town|village|locality|suburb|neighbou?rhood)"),
    "coordinate": re.compile("lat|latitude|lng|lon|long|longitude"),
}

_VALUE = (
    r"""["']?[ \t]{0,2}(?P<sign>[:=]|[ \t]is:?[ \t])[ \t*`]{0,6}"""
    r"""(?:"(?P<double>[^"\n]{1,256}+)"|'(?P<single>[^'\n]{1,256}+)'|(?P<bare>[^\s"'`,;&<>(){}\[\]\\]{1,256}+))"""
)
_CODE = re.compile(r"(?:^|[._])(?:(?i:user_?(?:id|name)|u?id|pk|name)s?)$|^(?:self|this|req|request|args)\.|^[$%]")
_USER_IDS = ("user id", "user ids", "enduser id", "customer id", "user name")


def _spaced(key: str) -> str:
    return " ".join(words(key[-100:]))


@lru_cache(maxsize=4096)
def meaning_of(path: tuple[str, ...], siblings: frozenset[str] = frozenset()) -> Meaning | None:
    """`siblings` are the other keys of the record that holds the field."""
    name, parent = (_spaced(path[-depth]) if len(path) >= depth else "" for depth in (1, 2))
    beside = [_spaced(key) for key in siblings if key not in path[-1:]]
    if name in ("name", "names"):
        return _meaning_of_name(parent, beside)
    if name in ("id", "first", "last", "middle", "given", "family", "full"):
        name = f"{parent} id" if name == "id" else f"{name} name" if parent.endswith("name") else name
    if _ADDRESS.search(" ".join([*map(_spaced, path[-3:-1]), *beside])):
        for meaning, names in _WITHIN_AN_ADDRESS.items():
            if names.fullmatch(name) and (meaning != "house_number" or _ADDRESS.search(parent) or "street" in beside):
                return meaning
    if (ending := _ENDING.search(name)) and not _NOT_POSTAL.search(name):
        return next(meaning for meaning in _ENDINGS if ending[meaning])
    return "label" if name.rpartition(" ")[2] in THING_WORDS else None


def _meaning_of_name(parent: str, beside: Sequence[str]) -> Meaning:
    if re.search(rf"(?:^| )(?:{_PRODUCTS})s?$", parent) or any(map(_OF_A_PRODUCT.search, beside)):
        return "product"
    if re.search(rf"(?:^| )(?:{_PEOPLE})s?(?: (?:info|details|data|address))?$", parent):
        return "person"
    return "person" if any(map(_OF_A_PERSON.search, beside)) else "party"


def _spelt(name: str) -> str:
    return "[ _.-]?".join(map(re.escape, words(name)))


class NamedFields:
    """A team's own fields, each a key or the end of a dotted path."""

    def __init__(self, named: Iterable[str] = ()) -> None:
        self._named = {"".join(words(name)) for name in named}
        self._depth = max((name.count(".") + 1 for name in named), default=0)
        own = rf"(?<![\w.-])(?P<field>{'|'.join(map(_spelt, named)) or '(?!)'})"
        self._written = re.compile(
            rf"(?<![A-Za-z0-9])(?:{own}|(?P<user_id>{'|'.join(map(_spelt, _USER_IDS))})){_VALUE}", re.IGNORECASE
        )

    def hold(self, path: Sequence[str]) -> bool:
        """Whether the path leads into one of them."""
        return any(
            "".join(word for key in path[max(0, end - depth) : end] for word in words(key)) in self._named
            for depth in range(1, self._depth + 1)
            for end in range(1, len(path) + 1)
        )

    def written_in(self, text: str) -> Iterator[tuple[Literal["field", "user_id"], str, str]]:
        """The kind, name and value of each `name: value`, `name=value` and "name is value". A user id counts too."""
        for match in self._written.finditer(text):
            value = match["double"] or match["single"] or match["bare"].rstrip(".:?*")
            # "user id: required" holds no value, and neither does the code `user_id=user.id` or `user_id = find(x)`.
            code = _CODE.search(value) or text.startswith(("(", "["), match.end())
            if not match["bare"] or (not code and (match["sign"] == "=" or NOT_PROSE.search(value))):
                yield ("field", match["field"], value) if match["field"] else ("user_id", match["user_id"], value)
