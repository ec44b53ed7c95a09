"""Finds the set-aside requests that an erasure covers. Their bytes are searched, as they could not be decoded whole."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1.common_pb2 import KeyValue

from collector.common.zstd import zstd
from collector.maintenance.erasure.mentions import MentionReader, Mentions
from collector.otlp.records import decode_value
from collector.store import Store, quarantine, tombstones
from collector.store.quarantine import Held
from collector.store.tombstones import Claims, Stones, digest
from schemas.jsontext import Json

_EVER = datetime.min.replace(tzinfo=UTC)
# An attribute's key, and the length of its value in one or two bytes. A longer value is searched as text.
_ATTRIBUTE = re.compile(rb"(?=(\n[\x01-\x7f][ -~]{1,127}\x12([\x00-\x7f]|[\x80-\xff][\x00-\x1f])))")
_TRACE_ID = re.compile(rb"(?=[\nJ]\x10(.{16}))", re.DOTALL)  # in a span, a link or a log record
_HEX_TRACE_ID = re.compile(r"\b[0-9a-f]{32}\b")
_VOTE_SERVICE = re.compile('"service":"([^"]+)')


def covered(store: Store, stones: Stones) -> set[int]:
    reader = MentionReader(store.settings.normalize)
    last_erasure = max(stones.values(), default=_EVER)
    found = set()
    for held in quarantine.entries(store):
        try:
            is_covered = any(claims.covered_by(stones) for claims in _claims(held, held.entry.body, reader))
        except zstd.ZstdError:  # nothing can be had from it, nor ruled out
            is_covered = held.entry.received_at <= last_erasure
        if is_covered:
            found.add(held.id)
    return found


def _claims(held: Held, body: bytes, reader: MentionReader) -> Iterator[Claims]:
    found, text = Mentions(), body.decode(errors="replace")
    services: set[str | None] = {None, *_VOTE_SERVICE.findall(text)}
    if held.entry.kind == "feedback" and not held.fatal:
        reader.add(text, found)
    reader.add_text(text, found)
    for key, value in _attributes(body):
        reader.add({key: value}, found)
        if key == "service.name":
            services.add(str(value))
    trace_ids = {*(id_.hex() for id_ in _TRACE_ID.findall(body)), *_HEX_TRACE_ID.findall(text)}
    always = [*(digest("trace", id_) for id_ in trace_ids), *(digest("response", id_) for id_ in found.responses)]
    keys = [key for id_ in found.conversations for name in services for key in tombstones.conversation_keys(id_, name)]
    yield Claims(always, tombstones.users(*found.users), keys, held.entry.received_at)
    # Its own times cannot be read, so it may be from before the erasure whenever it came.
    yield Claims([], tombstones.users(*found.users, *found.quoted, *found.tokens), [], _EVER)


def _attributes(body: bytes) -> Iterator[tuple[str, Json]]:
    for match in _ATTRIBUTE.finditer(body):
        length = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(match[2]))
        with suppress(DecodeError):
            pair = KeyValue.FromString(body[match.start() : match.end(1) + length])
            yield pair.key, decode_value(pair.value)
