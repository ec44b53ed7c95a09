"""The OTLP requests that the tests hold, and changes to them."""

import json
from collections.abc import Iterator
from contextlib import suppress

from google.protobuf.message import DecodeError

from benchmarks.fuzz.findings import TOP
from benchmarks.fuzz.mutations import Mutator
from collector.otlp import codec
from collector.otlp.codec import OtlpSignal
from tests.support.captures import captures


def signal_of(name: str) -> OtlpSignal:
    return "logs" if "logs" in name.split(".") else "traces"


def captured() -> Iterator[list[tuple[str, bytes]]]:
    """The requests of each captured case, by the names of their files."""
    yield from (capture.bodies for capture in captures().values())
    for listing in sorted(TOP.glob("tests/collector/feedback/captures/*/request.json")):
        for sent in json.loads(listing.read_text()):
            if sent["file"] and sent["path"].endswith(("/v1/traces", "/v1/logs")):
                yield [(sent["file"], (listing.parent / sent["file"]).read_bytes())]


def as_protobuf(name: str, body: bytes) -> bytes:
    return codec.from_json(signal_of(name), body).SerializeToString() if name.endswith(".json") else body


def changed(signal: OtlpSignal, body: bytes, mutator: Mutator, other: bytes) -> bytes:
    """Still a valid request, if it was one."""
    request, donor = codec.new_request(signal), codec.new_request(signal)
    with suppress(DecodeError):
        donor.ParseFromString(other)
    try:
        request.ParseFromString(body)
    except DecodeError:
        return mutator.flip(body)
    mutator.message(request, donor)
    return request.SerializeToString()
