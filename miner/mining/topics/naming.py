"""Finds the words that set a group of texts apart, and that are nobody's own."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from math import log
from typing import NamedTuple

from collector.common.redaction.people import FUNCTION_WORDS
from collector.common.redaction.redactor import Redactor, redact
from miner.mining.topics.grouping import is_unspaced, runs, slices
from schemas.settings.miner import RedactionSettings

LEAST_USERS = 3  # who must have used a word
MOST_USERS = 24  # whose texts are read
MOST_WORDS = 3
LONGEST_WORD = 30


class Said(NamedTuple):
    """What a user asked, and their complaint."""

    text: str
    user: str | None


def _words(text: str) -> set[str]:
    found: set[str] = set()
    for run in runs(text.lower()):
        if is_unspaced(run):
            found.update(slices(run, (2, 3, 4)))
        elif 3 <= len(run) <= LONGEST_WORD and not any(map(str.isdigit, run)):
            found.add(run)
    return found - FUNCTION_WORDS


def _shared(members: Sequence[Said], settings: RedactionSettings) -> Counter[str]:
    """How many users used each word, leaving out any word that the redactor replaces in even one text."""
    # A conversation with no user id may be anyone's, so it is no proof of another user.
    texts = list({it.user: it.text for it in members if it.user}.values())[-MOST_USERS:]
    if len(texts) < LEAST_USERS:
        return Counter()
    redactor = Redactor(settings)
    for text in texts:
        redactor.learn(text)
    users, private = Counter[str](), {word for it in members for word in _words(it.user or "")}
    for text in texts:
        written = _words(text)
        users.update(written)
        private |= written - _words(redactor.apply(text))
    private.update(word for it in redactor.replacements() for word in _words(it.original))
    return Counter({word: count for word, count in users.items() if count >= LEAST_USERS and word not in private})


def _overlap(word: str, other: str) -> bool:
    """Whether they are forms of one word, or slices of one phrase."""
    return any(it in other for it in slices(word, (2,))) if is_unspaced(word) else word[:5] == other[:5]


def distinctive_words(
    groups: Sequence[Sequence[Said]], others: Sequence[str], settings: RedactionSettings
) -> Iterator[list[str]]:
    """For each group, its best words first. There are none if too few users share any."""
    texts = [*(it.text for members in groups for it in members), *others]
    spread: dict[str, int] = defaultdict(int)
    for text in texts:
        for word in _words(text):
            spread[word] += 1
    for members in groups:
        shared, chosen = _shared(members, settings), list[str]()
        worth = {word: users * log(1 + len(texts) / spread[word]) for word, users in shared.items()}
        for word in sorted(worth, key=lambda word: (-worth[word], -len(word), word)):
            together = ", ".join([*chosen, word])
            if not any(_overlap(word, it) for it in chosen) and redact(together, settings) == together:
                chosen.append(word)
            if len(chosen) == MOST_WORDS:
                break
        yield chosen
