"""Signals in what the user says next. They point at the turn before, which provoked it."""

import re
from collections.abc import Iterator
from itertools import pairwise

from collector.common.text import excerpt
from miner.mining import phrases
from miner.mining.conversation import Conversation
from miner.mining.text import numbers, words
from schemas.mining import Signal, Strength

REPEAT_OVERLAP = 0.8
REPEAT_WORDS = 4  # "yes please" twice is no complaint

_CORRECTION = re.compile(phrases.CORRECTION)
_UPSET = re.compile(phrases.UPSET)


def _at(conversation: Conversation, turn: int, name: str, evidence: str, strength: Strength) -> Signal:
    write = next((call for call in reversed(conversation.calls_in(turn)) if call.wrote), None)
    step = write.step if write else conversation.last_step(turn)
    return Signal(name=name, evidence=evidence, trajectory_id=conversation.turns[turn].id, step=step, strength=strength)


def user_corrects(conversation: Conversation) -> Iterator[Signal]:
    for index, turn in enumerate(conversation.turns[1:]):
        said = (turn.user_message or "")[:600]
        if _CORRECTION.search(said.lower()):
            evidence = f'the user corrected it: "{excerpt(said)}"'
            yield _at(conversation, index, "user_corrects", evidence, Strength.LIKELY)
        elif _UPSET.search(said.lower()):
            yield _at(conversation, index, "user_upset", f'the user was upset: "{excerpt(said)}"', Strength.HINT)


def user_repeats(conversation: Conversation) -> Iterator[Signal]:
    messages = [turn.user_message or "" for turn in conversation.turns]
    for index, (before, after) in enumerate(pairwise(set(words(message)) for message in messages)):
        alike = len(after) >= REPEAT_WORDS and len(before & after) >= REPEAT_OVERLAP * len(before | after)
        if alike and numbers(messages[index]) == numbers(messages[index + 1]):  # not the same question of another order
            evidence = f'the user had to ask again: "{excerpt(messages[index + 1])}"'
            yield _at(conversation, index, "user_repeats", evidence, Strength.LIKELY)
