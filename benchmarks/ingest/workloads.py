"""Spans to send, and the floor: what merely decoding them costs."""

import json
import random
import sys
import time
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from collector.store.database import chunks
from tests.support.traffic import request, turn

DIALECTS = {"GenAI": "genai", "OpenInference": "openinference"}


class Workload:
    def __init__(self, spans: list[Span], per_request: int = 512) -> None:
        self.bodies = [request(batch).SerializeToString() for batch in chunks(spans, per_request)]
        self.spans, self.traces = len(spans), len({span.trace_id for span in spans})

    def floors(self) -> Iterator[float]:
        """The floor, a part at a time. A part has many spans, since a cold start for each would raise it."""
        return map(decode, chunks(self.bodies, max(1, 256 * len(self.bodies) // self.spans)))


def decode(bodies: list[bytes]) -> float:
    """CPU seconds to parse each request, read every attribute, and load the JSON in them."""
    began = time.thread_time()
    for body in bodies:
        for span in ExportTraceServiceRequest.FromString(body).resource_spans[0].scope_spans[0].spans:
            for key, text in {each.key: each.value.string_value for each in span.attributes}.items():
                if key.endswith((".messages", ".definitions", ".json_schema")):
                    json.loads(text)
    return time.thread_time() - began


def first(stream: Iterator[Span], least: int) -> list[Span]:
    """That many spans, and the rest of the last one's trace."""
    spans = list(islice(stream, least))
    while spans[-1].parent_span_id:
        spans.append(next(stream))
    return spans


def streams(shared: Path) -> dict[str, Iterator[Span]]:
    """Endless traffic by name: the public runs in each dialect or, without them, generated conversations."""
    if not (shared / "data" / "runs").is_dir():
        return {"generated": _generated()}
    sys.path.insert(0, str(shared / "checks"))
    import traffic

    runs = [run for domain in traffic.load(shared / "data" / "runs").values() for run in domain]
    random.Random(0).shuffle(runs)

    def replay(dialect: str) -> Iterator[Span]:
        return (span for copy in count() for run in runs for span in traffic.spans(run, dialect, copy))

    return {name: replay(dialect) for name, dialect in DIALECTS.items()}


class _Prose:
    """Made-up words, some far more common than others."""

    def __init__(self) -> None:
        self._chance = random.Random(0)
        self._words = ["".join(self._chance.choices("etaoinshrdlu", k=2 + n % 7)) for n in range(4096)]

    def __call__(self, words: int) -> str:
        return " ".join(self._words[int(4095 ** self._chance.random())] for _ in range(words))


def _generated() -> Iterator[Span]:
    say = _Prose()
    for number in count():
        history = []
        for place in range(6):
            ask, answer, name = say(30), say(80), f"c{number}"
            calls = [("search", {"query": say(4)}, {"found": say(150)}) for _ in range(place % 3)]
            yield from turn(f"{name}-{place}", ask, answer, calls, conversation=name, history=history)
            history.append((ask, answer))


def long_trace(steps: int) -> Workload:
    """One run, whose every model call resends the whole history."""
    say = _Prose()
    calls = [("search", {"query": say(4)}, say(20)) for _ in range(steps // 2)]
    return Workload(turn(f"long-{steps}", calls=calls), per_request=64)
