"""OTLP requests as they arrive: the scanner, protobuf, JSON, text that is not UTF-8, and the credential filter."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.fuzz import otlp_requests
from benchmarks.fuzz.mutations import Mutator
from benchmarks.fuzz.otlp_requests import signal_of
from benchmarks.fuzz.targets.base import Input, Target
from collector.otlp import codec
from collector.otlp.wire import varint
from collector.receiver.receiver import Receiver

# An unknown field, long enough that the scanner walks the request itself and does not hand it all to protobuf.
PADDING = b"\x7a" + varint(140_000) + bytes(140_000)
SECRETS = {
    "http.request.header.authorization": "Bearer abcdefghijklmnop",
    "url.full": "https://ann:hunter2@shop.example/a?api_key=abcdefgh12345678&b=1",
    "llm.invocation_parameters": '{"api_key": "sk-abcdefghijklmnopqrstuvwx", "headers": {"x-api-key": "abcdefgh"}}',
    "metadata": "{'api_key': 'abcdefgh12345678', 'n': 1}",
}


class Wire(Target):
    sources = ("collector/otlp", "collector/receiver/credentials.py", "collector/common/redaction/credentials.py")

    def __init__(self, scratch: Path) -> None:
        super().__init__(scratch)
        self._receiver = Receiver(self.intake.store)

    def seeds(self) -> Iterator[Input]:
        bodies = [sent for case in otlp_requests.captured() for sent in case if len(sent[1]) < 2500]
        for name, body in bodies[:: len(bodies) // 80]:
            signal = signal_of(name)
            request = codec.from_protobuf(signal, otlp_requests.as_protobuf(name, body))
            yield f"{signal}.pb", request.SerializeToString()
            yield f"{signal}.json", body if name.endswith(".json") else codec.to_json(request)
            for group in getattr(request, "resource_spans", ()):
                for key, value in SECRETS.items():
                    group.scope_spans[0].spans[0].attributes.add(key=key).value.string_value = value
            yield f"{signal}.pb", request.SerializeToString()
            yield f"{signal}.padded.pb", request.SerializeToString()

    def mutate(self, form: str, body: bytes, mutator: Mutator) -> Input:
        if form.endswith(".json"):
            return form, mutator.body(body)
        if mutator.chance.random() < 0.6:
            return form, mutator.flip(body)
        return form, otlp_requests.changed(signal_of(form), body, mutator, mutator.other)

    def parse(self, form: str, body: bytes) -> None:
        signal = signal_of(form)
        if form.endswith(".json"):
            body = codec.from_json(signal, body).SerializeToString()
        self._receiver.export(signal, body + PADDING if "padded" in form else body)
