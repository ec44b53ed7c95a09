"""The stored form of a case's frozen transcript."""

import zlib
from typing import Any

from schemas.case import Transcript
from schemas.jsontext import dumps, loads
from schemas.trajectory import Message, ToolDefinition

# Every turn repeats the tools and all earlier messages. Each is kept once, so that a copy grows with the conversation
# and not with its square.
_POOLED: dict[str, type[Message] | type[ToolDefinition]] = {"history": Message, "tools": ToolDefinition}


def pack(frozen: Transcript) -> bytes:
    pools: dict[str, dict[str, int]] = {field: {} for field in _POOLED}
    turns = []
    for turn in frozen.turns:
        stored = turn.model_dump(exclude=set(_POOLED))
        for field, pool in pools.items():
            items = getattr(turn, field)
            stored[field] = items and [pool.setdefault(dumps(item), len(pool)) for item in items]
        turns.append(stored)
    whole = {"turns": turns, "feedback": frozen.feedback, **{field: list(pool) for field, pool in pools.items()}}
    return zlib.compress(dumps(whole).encode())


def unpack(body: bytes) -> Transcript:
    whole: dict[str, Any] = loads(zlib.decompress(body))
    for field, model in _POOLED.items():
        pool = [model.model_validate_json(item) for item in whole[field]]
        for turn in whole["turns"]:
            turn[field] = turn[field] and [pool[index] for index in turn[field]]
    return Transcript.model_validate(whole)
