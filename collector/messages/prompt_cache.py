"""Prompts. Every turn sends the conversation again, so a message that was read lately is not read again.

The messages that come from here are shared between trajectories, and must not be changed.
"""

from functools import lru_cache
from operator import itemgetter

from collector.messages.flattened import entry_keys, unflatten
from collector.messages.reader import read_messages, with_calls_gathered
from collector.otlp.records import Attributes
from schemas.jsontext import loads
from schemas.trajectory import Message

_KEPT = 2048
_MAX_KEPT_CHARS = 16_000  # with _KEPT, this bounds the memory
_OPENING = '{"role"'  # within a JSON string its quotes would be escaped


def json_prompt(source: str) -> list[Message] | None:
    """A JSON list of messages, cut where each opens. None unless every piece is one whole message."""
    if not source.endswith("]"):
        return None
    before, *pieces = (source[:-1] + ", ").split(_OPENING)
    if before != "[":
        return None
    messages: list[Message] = []
    for piece in pieces:
        found = _kept_piece(piece) if len(piece) <= _MAX_KEPT_CHARS else _piece(piece)
        if found is None:
            return None
        messages += found
    return with_calls_gathered(messages)


def flat_prompt(attributes: Attributes, prefix: str) -> tuple[list[Message], bool]:
    """Messages that were flattened into attributes, and whether every entry said something."""
    messages: list[Message] = []
    whole = True
    for keys in entry_keys(attributes, prefix):
        values = itemgetter(*keys)(attributes) if len(keys) > 1 else (attributes[keys[0]],)
        try:
            read = _kept_entry if len("".join(values)) <= _MAX_KEPT_CHARS else _entry
        except TypeError:  # not all text
            read = _entry
        if found := read(prefix, keys, values):
            messages += found
        else:
            whole = False
    return with_calls_gathered(messages), whole


def _piece(piece: str) -> list[Message] | None:
    entry, comma, rest = piece.rpartition(",")
    try:
        return read_messages([loads(_OPENING + entry)]) if comma and not rest.strip() else None
    except ValueError:
        return None


def _entry(prefix: str, keys: tuple[str, ...], values: tuple[str, ...]) -> list[Message]:
    return read_messages(unflatten(dict(zip(keys, values, strict=True)), prefix))


_kept_piece = lru_cache(maxsize=_KEPT)(_piece)
_kept_entry = lru_cache(maxsize=_KEPT)(_entry)
