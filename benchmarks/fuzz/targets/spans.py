"""Valid requests with odd content, through the dialects, the message readers and the normalizer."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.fuzz import otlp_requests
from benchmarks.fuzz.mutations import Mutator
from benchmarks.fuzz.otlp_requests import as_protobuf, signal_of
from benchmarks.fuzz.targets.base import Input, Target
from collector.otlp.codec import OtlpSignal
from collector.receiver.receiver import Receiver

SIGNALS: tuple[OtlpSignal, ...] = ("traces", "logs")
SEAM = b"\n--logs--\n"  # a run may be told by spans and log records together


def _parts(body: bytes) -> list[bytes]:
    return list(body.partition(SEAM)[::2])


class Spans(Target):
    sources = ("collector/dialects", "collector/messages", "collector/normalize", "collector/feedback/from_otlp.py")
    longest = 1 << 17

    def __init__(self, scratch: Path) -> None:
        super().__init__(scratch)
        self._receiver = Receiver(self.intake.store)

    def seeds(self) -> Iterator[Input]:
        for case in otlp_requests.captured():
            parts = dict.fromkeys(SIGNALS, b"")
            for name, body in case:  # requests, put end to end, are one request
                if sum(map(len, parts.values())) + len(more := as_protobuf(name, body)) < self.longest * 0.8:
                    parts[signal_of(name)] += more
            yield "run", SEAM.join(parts.values())

    def mutate(self, form: str, body: bytes, mutator: Mutator) -> Input:
        parts = _parts(body)
        [at] = mutator.chance.choices((0, 1), [len(part) + 1 for part in parts])
        parts[at] = otlp_requests.changed(SIGNALS[at], parts[at], mutator, _parts(mutator.other)[at])
        return form, SEAM.join(parts)

    def parse(self, form: str, body: bytes) -> None:
        for signal, part in zip(SIGNALS, _parts(body), strict=True):
            self._receiver.export(signal, part)
