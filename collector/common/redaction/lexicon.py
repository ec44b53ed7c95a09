"""What is known of a word by itself: whether it is a name, a place, a brand or an ordinary word.

Names, places and companies come from Mimesis, and ordinary words from Simplemma's dictionaries. Both load on first use.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from typing import Literal, TypeAlias

from collector.common.redaction.context import fold
from schemas.jsontext import Json, loads

Gender: TypeAlias = Literal["female", "male"]

# Words that give a language away. A text in any other is read with the English dictionary alone.
_FUNCTION_WORDS = {
    "de": "der die das den dem und ich nicht ist ein eine einen einem mit mein meine meinen bitte sie für wir ihre "
    "alle auf von zu zum zur um im mich mir wie wird diese diesen dieses",
    "es": "el los las que por para una con mi es del gracias hola su quiero",
    "fr": "le les des est une je pas pour vous mon ma et merci bonjour votre avec",
    "it": "il che di non per una sono mio mia della grazie vorrei è",
    "nl": "het een niet ik mijn voor met zijn graag uw is van",
    "pl": "nie się jest że na mój moje proszę czy dla",
    "pt": "não uma que para com meu minha obrigado obrigada olá você é",
    "ru": "и не на что я меня мой моя пожалуйста это",
    "sv": "och är att jag inte för min mitt på det tack",
    "tr": "bir ve bu için benim lütfen değil merhaba",
}
_LANGUAGES = {language: frozenset(listed.split()) for language, listed in _FUNCTION_WORDS.items()}
_SHORT_TEXT = 15  # words
_LOWER_WORD = re.compile(r"[^\W\d_]+")

# Large cities that name no time zone, and brands and tools that the lists of names also hold.
_CITIES = """atlanta austin baltimore barcelona beijing boston charlotte cleveland dallas delhi florence frankfurt
geneva hamburg houston lyon manchester memphis miami milan minneapolis mumbai munich newark orlando osaka philadelphia
portland seattle valencia venice"""
_LONGER_CITIES = ("Fort Worth", "Las Vegas", "San Antonio", "San Diego", "San Francisco", "San Jose", "New Orleans")
_BRANDS = """adidas airbnb alexa amex ansible anthropic bosch cassandra celery chanel claude cortana cuda dell
delta django dyson elixir flask garmin gemini gucci hilfiger hilton ikea jenkins jinja jira kafka klarna kotlin lambda
lego lenovo llama maestro marriott miele nestle nike nikon numpy pandas philips prada puma python redis rolex
sephora siemens siri sony tesla venmo visa zara zelle"""
_FEWEST_BEARERS = {3: 60, 4: 4}  # for an ending of so many letters to be a surname's


@dataclass(frozen=True)
class _Lists:
    given: Mapping[str, Gender | None]
    english: frozenset[str]  # given names and surnames
    family: frozenset[str]
    endings: frozenset[str]  # of many surnames
    regions: frozenset[str]
    cities: frozenset[str]
    towns: frozenset[str]
    brands: frozenset[str]


def _strings(value: Json) -> Iterator[str]:
    if isinstance(value, str):
        yield fold(value)
    else:
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _datasets(topic: str, locale: str = "") -> list[Json]:
    folders = sorted((files("mimesis") / "datasets").iterdir(), key=lambda folder: folder.name)
    paths = [folder / f"{topic}.json" for folder in folders if locale in ("", folder.name)]
    return [loads(path.read_bytes()) for path in paths if path.is_file()]


@cache
def _lists() -> _Lists:
    from mimesis import datasets

    people, [english], [places] = _datasets("person"), _datasets("person", "en"), _datasets("address", "en")
    votes: Counter[str] = Counter()
    for names in (each["names"] for each in people if "names" in each):
        for gender, vote in (("female", 1), ("male", -1)):
            votes.update(dict.fromkeys(_strings(names[gender]), vote))
    family = frozenset(_strings([each.get("surnames", ()) for each in people]))
    endings = Counter(name[-size:] for name in family if len(name) > 5 for size in _FEWEST_BEARERS)
    zones = [zone.rpartition("/")[2].replace("_", " ") for zone in datasets.TIMEZONES]
    regions = [places["country"]["name"], places["state"]["name"], places["continent"], english["nationality"]]
    companies = [_datasets("finance", "en")[0]["company"]["name"], datasets.AUTO_MANUFACTURERS, datasets.MANUFACTURERS]
    return _Lists(
        given={name: "female" if vote > 0 else "male" if vote < 0 else None for name, vote in votes.items()},
        english=frozenset(_strings([english["names"], english["surnames"]])),
        family=family,
        endings=frozenset(ending for ending, count in endings.items() if count >= _FEWEST_BEARERS[len(ending)]),
        regions=frozenset(_strings(regions)),
        cities=frozenset(_strings([zones, _CITIES.split(), _LONGER_CITIES])),
        towns=frozenset(_strings([each.get("city", ()) for each in _datasets("address")])),
        brands=frozenset(_strings([companies, datasets.PROGRAMMING_LANGS, datasets.OS, _BRANDS.split()])),
    )


@cache
def _dictionary(language: str) -> Mapping[str, str]:
    from simplemma.strategies.dictionaries import StreamDictionaryFactory

    return StreamDictionaryFactory().get_dictionary(language)


def language_of(text: str) -> str:
    """A guess from common words, which is English unless another language is clearly ahead."""
    present = set(_LOWER_WORD.findall(text[:2000].lower()))
    language = max(_LANGUAGES, key=lambda language: len(present & _LANGUAGES[language]))
    english = len(present & {"the", "and", "you", "of", "to", "with", "this", "for", "my", "is", "it", "that"})
    cues = len(present & _LANGUAGES[language])
    if cues == 1 and not english and len(present) <= _SHORT_TEXT:  # the one word may be English too, as "den" is
        in_english = _count_known(present, "en")  # if that is all, a second is saved in loading another dictionary
        return language if in_english < len(present) and _count_known(present, language) > in_english else "en"
    return language if cues > max(1, english) else "en"


def _count_known(words: set[str], language: str) -> int:
    known = _dictionary(language)
    return sum(word in known or (language == "de" and word.title() in known) for word in words)


@lru_cache(maxsize=20_000)
def is_ordinary(word: str, language: str = "en") -> bool:
    """Whether it is also a word in lower case, as "brown" and "will" are and "john" is not."""
    lowered = word.lower()
    if _dictionary("en").get(lowered, "A")[0].islower():
        return True
    if language == "de" and not is_given_name(word) and not is_family_name(word):  # which capitalizes every noun
        return word.title() in _dictionary("de") or lowered in _dictionary("de")
    return language != "en" and _dictionary(language).get(lowered, "A")[0].islower()


def is_proper(word: str) -> bool:
    """Whether the English dictionary has it as a proper noun."""
    return _dictionary("en").get(word.title(), "a")[0].isupper()


def is_given_name(word: str) -> bool:
    return fold(word) in _lists().given


def is_family_name(word: str) -> bool:
    return fold(word) in _lists().family


def is_english_name(word: str) -> bool:
    return fold(word) in _lists().english


def ends_like_family_name(word: str) -> bool:
    return len(word) > 4 and any(fold(word)[-size:] in _lists().endings for size in _FEWEST_BEARERS)


def gender_of(word: str) -> Gender | None:
    return _lists().given.get(fold(word))


def is_region(name: str) -> bool:
    """A country, a nationality or a state."""
    return fold(name) in _lists().regions


def is_place(name: str) -> bool:
    """A region or a large city."""
    return is_region(name) or fold(name) in _lists().cities


def is_town(name: str) -> bool:
    return fold(name) in _lists().towns


def is_brand(name: str) -> bool:
    return fold(name) in _lists().brands


@cache
def months() -> Mapping[str, tuple[str, ...]]:
    """For each way to write a month, folded, the twelve months written that way."""
    found: dict[str, tuple[str, ...]] = {}
    for locale in ("en", "de", "es", "fr", "it", "nl", "pt"):
        full = tuple(_datasets("datetime", locale)[0]["month"]["name"])
        for year in (full, tuple(name[:3] for name in full)) if locale == "en" else (full,):
            found = dict.fromkeys(map(fold, year), year) | found
    return found
