"""What a target is. An input is a line that names its form, such as a route or a file's name, and then a body."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

from benchmarks.fuzz.intake import Intake
from benchmarks.fuzz.mutations import Mutator
from schemas.errors import FailmineError

Input: TypeAlias = tuple[str, bytes]


class Target(ABC):
    sources: tuple[str, ...]  # patterns for the files and folders whose strings are put into inputs
    refusals: tuple[type[Exception], ...] = (FailmineError,)
    longest = 1 << 16  # bytes in an input

    def __init__(self, scratch: Path) -> None:
        self.scratch, self.intake = scratch, Intake(scratch)

    @abstractmethod
    def seeds(self) -> Iterable[Input]: ...

    @abstractmethod
    def parse(self, form: str, body: bytes) -> None:
        """It may raise one of `refusals`. What it accepts goes to the store of `self.intake`."""

    def mutate(self, form: str, body: bytes, mutator: Mutator) -> Input:
        return form, mutator.body(body)


def join(form: str, body: bytes) -> bytes:
    return form.encode() + b"\n" + body


def split(given: bytes) -> Input:
    form, _, body = given.partition(b"\n")
    return form.decode(), body
