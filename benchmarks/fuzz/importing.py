"""What the targets that import files share."""

import os
from collections.abc import Iterator
from pathlib import Path

from benchmarks.fuzz.intake import NOW
from benchmarks.fuzz.mutations import Mutator
from benchmarks.fuzz.targets.base import Input, Target
from collector.importers.formats.base import ImportOptions
from collector.importers.sender import Sender
from collector.importers.sources import list_files
from collector.importers.traces import send_file
from schemas.jsontext import Json, dumps, dumps_for_output


class ImportTarget(Target):
    refusals = ()  # a bad file goes into the report, and does not stop the next

    def save(self, name: str, body: bytes) -> Path:
        path = self.scratch / "in" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(body)
        os.utime(path, (NOW.timestamp(), NOW.timestamp()))  # it dates the runs that state no time
        return path

    def send(self, path: Path) -> None:
        store = self.intake.store
        sender = Sender(store, lambda _: None)
        for file in list_files([path]):
            for sent in send_file(store, sender, file, ImportOptions()):
                dumps_for_output(sent.report)
        sender.finish()

    def mutate(self, form: str, body: bytes, mutator: Mutator) -> Input:
        return form, mutator.table(body) if form.endswith(".csv") else mutator.body(body)

    def parse(self, form: str, body: bytes) -> None:
        self.send(self.save(form, body))


def as_file(content: str | list[Json]) -> Input:
    """A table as it is, and rows as JSON Lines."""
    if isinstance(content, str):
        return "a.csv", content.encode()
    return "a.json", "\n".join(map(dumps, content)).encode()


def as_files(*contents: str | list[Json]) -> Iterator[Input]:
    return map(as_file, contents)
