"""The bodies that the feedback routes take, from each vendor's client, plain or compressed."""

import asyncio
import gzip
import json
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest.mock import patch

from benchmarks.fuzz import serving
from benchmarks.fuzz.findings import TOP
from benchmarks.fuzz.mutations import Mutator
from benchmarks.fuzz.targets.base import Input, Target
from collector.common.zstd import zstd
from collector.receiver.feedback import feedback_routes
from collector.receiver.receiver import Receiver

VOTE = {
    "id": "v",
    "trace_id": "ab" * 16,
    "span_id": "cd" * 8,
    "conversation_id": "c",
    "service": "s",
    "name": "n",
    "rating": "negative",
    "score": 2,
    "scale": [1, 5],
    "comment": "No",
    "user_id": "u",
    "timestamp": 1790000000,
}
ENCODINGS = {"gzip": gzip.compress, "deflate": zlib.compress, "zstd": zstd.compress}


async def _in_this_thread(work: Callable[..., object], *args: object) -> object:
    """The time limit cannot stop another thread."""
    return work(*args)


class Feedback(Target):
    sources = ("collector/feedback", "schemas/feedback.py")

    def __init__(self, scratch: Path) -> None:
        super().__init__(scratch)
        store = self.intake.store
        routes = feedback_routes(Receiver(store).accept_feedback, store.settings.feedback)
        self._routes = [route for route in routes if "POST" in (route.methods or ())]
        self._loop = asyncio.new_event_loop()
        for module in ("collector.receiver.feedback", "collector.common.http.body"):
            patch(f"{module}.run_in_threadpool", _in_this_thread).start()

    def seeds(self) -> Iterator[Input]:
        for vote in (VOTE, [VOTE, {"response_id": "r", "rating": False}, {"id": "v", "retracted": True}]):
            yield "identity /v1/feedback", (body := json.dumps(vote).encode())
            yield from ((f"{encoding} /v1/feedback", pack(body)) for encoding, pack in ENCODINGS.items())
        for listing in sorted(TOP.glob("tests/collector/feedback/captures/*/request.json")):
            for sent in json.loads(listing.read_text()):
                if sent["file"] and not sent["path"].endswith(("/v1/traces", "/v1/logs")):
                    yield f"identity {sent['path']}", (listing.parent / sent["file"]).read_bytes()

    def mutate(self, form: str, body: bytes, mutator: Mutator) -> Input:
        if mutator.chance.random() < 0.03:
            form = f"{form.split()[0]} {mutator.chance.choice(self._routes).path_format}"
        return form, mutator.body(body)

    def parse(self, form: str, body: bytes) -> None:
        encoding, url = form.split()
        for route in self._routes:
            if match := route.path_regex.match(url.partition("?")[0]):
                answering = route.endpoint(serving.request("POST", url, body, match.groupdict(), encoding))
                assert self._loop.run_until_complete(answering).status_code < 500
