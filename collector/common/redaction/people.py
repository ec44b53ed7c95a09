"""Finds people's names in free text, from lists of names and the words around them."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from collector.common.function_words import FUNCTION_WORDS
from collector.common.redaction import lexicon
from collector.common.redaction.context import fold, phrase_before, without_escapes


class Mention(NamedTuple):
    start: int
    end: int
    sure: bool  # false for a lone word that only looks like a name


def _set(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


TITLES = _set("mr mrs ms miss mx dr prof sir madam herr frau sr sra srta senor senora mme monsieur madame dott sig")
GREETINGS = _set("hi hello hey dear thanks regards sincerely cheers sorry hola bonjour hallo ciao ola liebe lieber")
PARTICLES = _set("van von der den de del della di da das dos du la le el al bin ibn ben ter ten y jr sr ii iii")
_CALENDAR = _set(
    """january february march april may june july august september october november december monday tuesday wednesday
    thursday friday saturday sunday jan feb mar apr jun jul aug sep sept oct nov dec mon tue wed thu fri sat sun"""
)
# After a name, these make it the name of a thing.
_THINGS = _set(
    """inc ltd llc llp gmbh corp co company corporation group bank hotel hotels inn resort restaurant cafe bistro
    airlines airways airport international regional station university college school hospital museum tower center
    centre square park bridge bay beach island county city river lake valley street avenue road store shop market
    technologies systems software pro max mini plus ultra edition series collection card error exception act day"""
)
_BEFORE_THINGS = _set(
    "san santa santo saint st sao los las new fort port mount lake le les hotel cafe chez restaurant bistrot"
)
# German capitalizes every noun. Its definite articles are left out, as they come before first names too.
_ARTICLES = _set(
    "a an my your our their new this these eine einen einem einer mein meine meinen meinem meiner ihre unsere diese "
    "diesen dieses"
)
_BEFORE_PLACES = _set("in near at from to via of")

_INTRODUCES = re.compile(
    r"(?:(?:^| )(?:(?:my|his|her|their|your|first|last|full|middle|maiden|given|family|legal) name|surname)"
    r"(?: (?:is|was|s|to|as))|(?:^| )name s|me llamo|mi nombre es|m appelle|mon nom est|ich heisse|mein name ist"
    r"|mi chiamo|meu nome e|me chamo|mijn naam is|ik heet|nazywam sie|jag heter"
    rf"|(?:^| )(?:{'|'.join(TITLES)}))$"
)
_SUGGESTS = re.compile(
    rf"(?:^| )(?:{'|'.join(GREETINGS)}|thank you|i m|i am|this is|it s|calls? me|called|named|name|under|by|attn|cc"
    r"|signed|best|ask|asked|tell|told|meet|met|(?:speak|spoke|talk|talked|speaking) (?:to|with)"
    r"|wife|husband|partner|son|daughter|kid|child|mother|mom|mum|father|dad|brother|sister|friend|colleague|boss"
    r"|manager|customer|patient|passenger|guest|landlord|neighbou?r|aunt|uncle|cousin|grandma|grandpa)$"
)
_OF_A_PERSON = re.compile(
    r" (?:(?:had|has|just|also|now) )?(?:lives|lived|said|told|asked|wrote|emailed|phoned|replied|spoke|promised|signed"
    r"|complained|married|agreed|thinks|was born|\w+ (?:\w+ )?(?:his|her|himself|herself))\b"
)
_LETTERS = r"[^\W\d_](?:[^\W\d_]|[\u0300-\u036f])*+"
# A word of prose: no part of an identifier, a path, an address or a call.
_WORD = re.compile(
    rf"(?<![\w/@$\\])(?<!\w[.-]){_LETTERS}(?:(?:-|(?<=\b[OoDd])['\u2019]){_LETTERS}){{0,3}}+(?![\w/@(=\[]|\.[a-z_])"
)
_CODE = re.compile(r"\w\(|\w\[|[=;{}]|\w_\w|\w\.[a-z_]|^\s*(?:from \S+ import|import|class|def|return|raise|except)\b")
_PROGRAM = re.compile(r"[a-z_]\((?!s\))|`| = |\b(?:def|elif|import) ")
_SENTENCE_START = re.compile(r"(?:^|[.!?:\n])[\s\"'\u201c\u2018*>#(\[\d.-]*$")
_JOINED_NAME = re.compile(r"(?<![^\W_])([A-Za-z]{2,20}+)[._-](?=([A-Za-z]{2,30}+)(?![^\W\d_]|\())")
_CAMEL_CASE = re.compile(r"(?<!Mc)(?<!Mac)(?<=[A-Za-z])[A-Z][a-z]")
NAME_SHAPED = re.compile(r"[^\W\d_](?:[^\W\d_]|[\u0300-\u036f ,.'\u2019-]){0,80}")
_LONGEST_NAME = 5


class _Word(NamedTuple):
    text: str
    folded: str
    start: int
    end: int


def starts_sentence(text: str, start: int) -> bool:
    return bool(
        _SENTENCE_START.search(text[max(0, start - 8) : start] if start <= 8 else "x" + text[start - 8 : start])
    )


def find_people(text: str) -> Iterator[Mention]:
    plain = without_escapes(text)
    language, technical = lexicon.language_of(plain), len(_PROGRAM.findall(plain)) > 2
    for line in re.finditer(r"[^\n]+", plain):
        for mention in _Line(line[0], language, technical).mentions():
            yield Mention(line.start() + mention.start, line.start() + mention.end, mention.sure)
    for match in _JOINED_NAME.finditer(plain):
        if _spells_a_name(match[1], match[2], plain[match.end(2) : match.end(2) + 12]):
            yield Mention(match.start(), match.end(2), sure=True)


def _spells_a_name(first: str, last: str, after: str) -> bool:
    """As an id or an email does. Code joins words in the same way, so both must be plain cases."""
    if not lexicon.is_given_name(first) or lexicon.is_brand(first) or lexicon.is_place(f"{first} {last}"):
        return False
    listed = lexicon.is_family_name(last)
    if re.match(r"\d{0,6}@", after):
        return (lexicon.is_english_name(first) and listed) or not (
            lexicon.is_ordinary(first) or lexicon.is_ordinary(last)
        )
    if re.match(r"[._-]?\d\d", after):
        return listed and not (lexicon.is_ordinary(first) and lexicon.is_ordinary(last))
    plain = not lexicon.is_ordinary(first) and len(first) > 3 and len(last) > 3
    return (
        plain
        and listed
        and ((lexicon.is_english_name(last) and lexicon.is_proper(last)) or not lexicon.is_ordinary(last))
    )


class _Line:
    def __init__(self, text: str, language: str, technical: bool) -> None:
        """In `technical` text, a word that only looks like a name is more likely a library's or a theorem's."""
        self._text, self._language, self._technical = text, language, technical
        self._words = [_Word(match[0], fold(match[0]), *match.span()) for match in _WORD.finditer(text)]
        # Where someone types in one case, capitals say nothing.
        self._caseless = text[1:].islower() or text.isupper()

    def mentions(self) -> Iterator[Mention]:
        index = 0
        while index < len(self._words):
            run = self._run(index)
            if run and (mention := self._judge(run, index)):
                yield mention
                index += len(run)
            else:
                index += len(run) if self._names_a_thing(run, index) else 1

    def _is_ordinary(self, word: _Word) -> bool:
        if "-" not in word.text:
            return lexicon.is_ordinary(word.text, self._language)
        return all(lexicon.is_ordinary(part, self._language) for part in word.text.split("-"))

    def _is_listed(self, word: _Word) -> bool:
        parts = [part for part in re.split("[-'\u2019]", word.text) if len(part) > 1]
        alike = word.text.islower() or all(part[0].isupper() for part in parts)
        listed = [_is_listed(part) for part in parts]
        header = len(parts) > 1 and any(lexicon.is_ordinary(part) and not lexicon.is_proper(part) for part in parts)
        return alike and any(listed) and not header

    def _could_be_name(self, word: _Word) -> bool:
        """A word such as "brown" can be part of a name, and one such as "refund" cannot."""
        if word.folded in FUNCTION_WORDS or word.folded in TITLES or word.folded in _THINGS:
            return False
        if not self._is_ordinary(word):
            return not _CAMEL_CASE.search(word.text) or self._is_listed(word)
        return lexicon.is_english_name(word.text) or (_is_capitalized(word) and self._is_listed(word))

    def _could_follow(self, word: _Word, run: Sequence[_Word]) -> bool:
        after_initial = len(run[-2].text) == 1 or run[-2].folded in PARTICLES
        return self._could_be_name(word) or (after_initial and word.folded not in FUNCTION_WORDS)

    def _run(self, index: int) -> Sequence[_Word]:
        """The words from here that could be one name, with its initials and particles."""
        first = self._words[index]
        if len(first.text) < 2 or (self._technical and first.text.islower()) or not self._could_be_name(first):
            return ()
        run, kept = [first], 1
        for word in self._words[index + 1 : index + _LONGEST_NAME + 2]:
            if not re.fullmatch(r"\.? ?" if len(run[-1].text) == 1 else " ", self._text[run[-1].end : word.start]):
                break
            run.append(word)
            if len(word.text) > 1 and self._could_follow(word, run) and _is_capitalized(word) == _is_capitalized(first):
                kept = len(run)
            elif word.folded not in PARTICLES and not (len(word.text) == 1 and (word.text.isupper() or self._caseless)):
                break
        return run[:kept]

    def _beside(self, run: Sequence[_Word], index: int) -> tuple[str, str]:
        """The words just before and just after, as written, if only a space lies between."""
        before = self._words[index - 1] if index else None
        after = self._words[index + len(run)] if index + len(run) < len(self._words) else None
        return (
            before.text if before and self._text[before.end : run[0].start] == " " else "",
            after.text if after and self._text[run[-1].end : after.start] == " " else "",
        )

    def _names_a_thing(self, run: Sequence[_Word], index: int) -> bool:
        if not run:
            return False
        before, after = self._beside(run, index)
        whole = self._text[run[0].start : run[-1].end]
        return (
            lexicon.is_place(f"{before} {whole}")
            or (len(run) > 1 and (lexicon.is_place(whole) or run[0].folded in _BEFORE_THINGS))
            or (lexicon.is_brand(whole) or (len(run) > 1 and all(lexicon.is_brand(word.text) for word in run)))
            or (fold(after) in _THINGS and after[0].isupper())
            or bool(re.match(r" \([A-Z]{3}\)", self._text[run[-1].end : run[-1].end + 6]))  # an airport
            or (fold(before) in _BEFORE_THINGS and before[0].isupper())
        )

    def _judge(self, run: Sequence[_Word], index: int) -> Mention | None:
        start, end = run[0].start, run[-1].end
        capitalized = _is_capitalized(run[0])
        if not capitalized and not self._is_listed(run[0]) and not self._caseless and not self._is_after_cue(start):
            return None
        lead = phrase_before(self._text, start)
        gap = self._text[self._words[index - 1].end : start] if index else ""
        if _INTRODUCES.search(lead) and re.fullmatch(r"\.?[ :*\"']{0,4}", gap) and not self._is_a_drive(index):
            return Mention(start, end, sure=True)
        if self._names_a_thing(run, index):
            return None
        named = [word for word in run if len(word.text) > 1 and word.folded not in PARTICLES] or run
        suggested = bool(_SUGGESTS.search(lead)) and len(gap) < 6 and "." not in gap
        if not capitalized:
            return Mention(start, end, len(named) > 1) if self._is_uncapitalized_name(named, suggested) else None
        if len(named) > 1:
            return Mention(start, end, sure=True) if self._is_full_name(run, named, index, suggested) else None
        return Mention(start, end, sure=False) if self._is_lone_name(run, index, suggested) else None

    def _is_after_cue(self, start: int) -> bool:
        return bool(re.search(r"(?:name|is|\.|llamo|appelle|chiamo)[ :]{1,2}$", self._text[max(0, start - 9) : start]))

    def _is_a_drive(self, index: int) -> bool:
        """In "12 Elm Dr Boston" and "200 ms Timeout" there is no title."""
        title = self._words[index - 1]
        return title.folded in ("dr", "ms", "sr") and bool(
            re.search(r"\d[\w ]{0,24}$", self._text[: title.start][-25:])
        )

    def _looks_like_name(self, word: _Word) -> bool:
        if self._is_ordinary(word) or lexicon.is_brand(word.text) or word.folded in _CALENDAR:
            return False
        return self._is_listed(word) or (lexicon.ends_like_family_name(word.text) and not lexicon.is_proper(word.text))

    def _is_unknown(self, word: _Word) -> bool:
        return not (self._is_ordinary(word) or lexicon.is_proper(word.text) or lexicon.is_brand(word.text))

    def _acts_as_person(self, run: Sequence[_Word]) -> bool:
        return bool(_OF_A_PERSON.match(self._text, run[-1].end))

    def _is_full_name(self, run: Sequence[_Word], named: Sequence[_Word], index: int, suggested: bool) -> bool:
        first, last = named[0], named[-1]
        given = lexicon.is_given_name(first.text)
        if (lexicon.is_brand(first.text) or lexicon.is_place(first.text)) and not given:
            return False
        if self._is_ordinary(first):
            # "Mark Jones" is a name. In "Contact Jones" the first word is not part of it.
            begins = starts_sentence(self._text, first.start) and not self._acts_as_person(run)
            if not (given and (lexicon.is_english_name(first.text) or not begins)):
                return False
            if not self._is_ordinary(last):
                return not (lexicon.is_brand(last.text) or lexicon.is_place(last.text) or last.folded in _CALENDAR)
            return suggested or (lexicon.is_english_name(first.text) and lexicon.is_english_name(last.text))
        if given or suggested or self._acts_as_person(run) or any(len(word.text) == 1 for word in run):
            return True
        # A brand and its model look much the same, but for the words around them.
        owned = fold(self._beside(run, index)[0]) in _ARTICLES or re.match(
            r" \w*\d", self._text[last.end : last.end + 6]
        )
        unknown = self._is_unknown(first) and (self._is_unknown(last) or lexicon.is_family_name(last.text))
        return not owned and not self._is_code(first) and (unknown or self._looks_like_name(last))

    def _is_lone_name(self, run: Sequence[_Word], index: int, suggested: bool) -> bool:
        word = run[0]
        before, after = self._beside(run, index)
        given, acts = lexicon.is_given_name(word.text), self._acts_as_person(run)
        if self._technical and not (acts or suggested):
            return (
                given and lexicon.is_english_name(word.text) and self._looks_like_name(word) and not self._is_code(word)
            )
        if word.folded in _CALENDAR or lexicon.is_place(word.text):
            return given and (fold(before) in GREETINGS or acts)
        if self._is_ordinary(word):
            usual = lexicon.is_english_name(word.text) and lexicon.is_proper(word.text)
            if not (given and (lexicon.is_english_name(word.text) or lexicon.is_proper(word.text))):
                return False
            in_a_title = after[:1].isupper() or (before[:1].isupper() and index > 1)
            in_a_sentence = before.islower() or (usual and self._text[: word.start].endswith(", "))
            stands_out = in_a_sentence and fold(before) not in {*_ARTICLES, "the", "in"} and self._language != "de"
            return suggested or acts or (stands_out and not in_a_title and not self._is_code(word))
        if acts or suggested:
            return self._is_listed(word) or (self._is_unknown(word) and not self._is_code(word))
        if fold(before) in _ARTICLES or self._is_code(word) or not self._looks_like_name(word):
            return False
        if given:
            return len(word.text) > 2 and not (fold(before) == "in" and lexicon.is_town(word.text))
        if self._is_listed(word):
            return len(word.text) > 3 and not (fold(before) in _BEFORE_PLACES and lexicon.is_town(word.text))
        in_a_sentence = before.islower() or after.islower()
        return in_a_sentence and fold(before) not in _BEFORE_PLACES and not lexicon.is_town(word.text)

    def _is_code(self, word: _Word) -> bool:
        near = self._text[max(0, word.start - 30) : word.end + 30]
        return bool(_CODE.search(near)) or "`" in self._text[max(0, word.start - 1) : word.start]

    def _is_uncapitalized_name(self, named: Sequence[_Word], suggested: bool) -> bool:
        first, last = named[0], named[-1]
        if self._technical or self._is_code(first) or first.folded in _CALENDAR:
            return False
        if not self._is_listed(first):
            return (
                len(named) > 1
                and self._is_chat()
                and self._is_unknown(first)
                and lexicon.is_family_name(last.text)
                and self._looks_like_name(last)
            )
        distinct = self._looks_like_name(first) and not lexicon.is_place(first.text)
        if len(named) > 1 and lexicon.is_given_name(first.text):
            if distinct:
                return lexicon.is_family_name(last.text) or (self._caseless and not self._is_ordinary(last))
            english = lexicon.is_english_name(first.text) and lexicon.is_family_name(last.text)
            return english and self._caseless and (suggested or self._looks_like_name(last))
        if not distinct or (first.text.isupper() and not self._caseless):
            return False
        common = lexicon.is_english_name(first.text) and len(first.text) > 3
        return (suggested and lexicon.is_given_name(first.text)) or (
            self._is_chat() and (common or len(first.text) > 4)
        )

    def _is_chat(self) -> bool:
        return self._caseless and sum(word.folded in FUNCTION_WORDS for word in self._words[:40]) > 1


def _is_capitalized(word: _Word) -> bool:
    return word.text[0].isupper() and not word.text.isupper()


def _words_of(name: str) -> list[str]:
    """Without titles, particles and initials. There are none if the text has no name's form."""
    shaped = NAME_SHAPED.fullmatch(name) and not re.search(r"\w\w\.\w", name)
    found = re.findall(r"[^\s,.]{2,}", name) if shaped else []
    return ([word for word in found if fold(word) not in TITLES | PARTICLES] or found)[: _LONGEST_NAME + 1]


def _is_listed(word: str) -> bool:
    return lexicon.is_given_name(word) or lexicon.is_family_name(word)


def is_name(text: str) -> bool:
    """Whether a text that someone picked out is a person's name."""
    named = _words_of(text)
    capitalized = not text[:1].islower()
    return 0 < len(named) <= _LONGEST_NAME and all(
        _is_listed(word) and (capitalized or len(named) > 1)
        if lexicon.is_ordinary(word)
        else _is_listed(word) or capitalized
        for word in named
    )


def holds_name(meaning: str, text: str, guessed: bool) -> bool:
    """Whether a field that is for a name has one. Under `last_name` any word is, but "Acme Support" is nobody."""
    named = _words_of(text)
    if not 0 < len(named) <= _LONGEST_NAME or (guessed and text.islower() and not all(map(_is_listed, named))):
        return False
    if meaning in ("given", "family"):
        return not guessed or is_name(text.title())
    if meaning == "person":
        return lexicon.is_given_name(named[0]) or is_name(text.title())
    if lexicon.is_place(text) or lexicon.is_brand(text) or not is_name(text.title()):
        return False
    if all(map(lexicon.is_ordinary, named)):
        return len(named) > 1 and all(map(lexicon.is_english_name, named))
    return lexicon.is_given_name(named[0]) and (len(named) > 1 or not text.islower() or lexicon.is_english_name(text))
