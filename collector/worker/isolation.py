"""Finds the part of a batch that cannot be sealed, or that kills the worker, so that the rest can be sealed."""

import json
import secrets
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from collector.common.logs import describe_fault
from collector.otlp import codec
from collector.store import Store, inbox, quarantine
from collector.store.inbox import InboxEntry
from collector.store.quarantine import QuarantinedEntry
from collector.worker.seal import SealedBatch, seal
from schemas.errors import FailmineError, MalformedError, TooLargeError

# What protobuf calls the three levels of a request.
_LEVELS = {"traces": ("resource_spans", "scope_spans", "spans"), "logs": ("resource_logs", "scope_logs", "log_records")}


def is_outage(fault: BaseException) -> bool:
    """Whether it says nothing about the data in hand, which must then stay where it is."""
    own = isinstance(fault, MalformedError | TooLargeError)
    return isinstance(fault, FailmineError | OSError | KeyboardInterrupt) and not own


def seal_by_halves(store: Store, entries: Sequence[InboxEntry]) -> tuple[list[SealedBatch], list[QuarantinedEntry]]:
    """Seal all that can be, down to one vote or one trace's records. Nothing is cleared or set aside yet."""
    sealed, held, untried = [], [], [entries]
    while untried:
        part = untried.pop()
        try:
            sealed.append(seal(store, part, clear=False))
        except Exception as fault:
            if is_outage(fault):
                raise
            if smaller := _halve(part) or [[half] for half in split_entry(part[0])]:
                untried += reversed(smaller)
            else:
                held.append(quarantine.make_entry(part[0], f"it could not be sealed: {describe_fault(fault)}"))
    return sealed, held


def split_entry(entry: InboxEntry) -> list[InboxEntry]:
    """Two entries that hold what this one does, or none if it is one vote, one trace or corrupt."""
    try:
        if entry.kind == "feedback":
            votes = json.loads(entry.body)
            bodies = [json.dumps(half).encode() for half in _halve(votes if isinstance(votes, list) else [])]
        else:
            bodies = _split_request(codec.from_protobuf(entry.kind, entry.body), *_LEVELS[entry.kind])
    except Exception:  # noqa: BLE001 - it is then set aside whole
        return []
    return [entry._replace(compressed=inbox.compress(body)) for body in bodies]


def _halve(items: Sequence[Any]) -> list[Sequence[Any]]:
    middle = len(items) // 2
    return [items[:middle], items[middle:]] if middle else []


def _split_request(request: Any, groups: str, scopes: str, records: str) -> list[bytes]:
    def only(trace_ids: Collection[bytes]) -> bytes:
        part = type(request)()
        for group in getattr(request, groups):
            for scoped in getattr(group, scopes):
                if kept := [record for record in getattr(scoped, records) if record.trace_id in trace_ids]:
                    own = getattr(part, groups).add(resource=group.resource)
                    getattr(own, scopes).add(scope=scoped.scope, **{records: kept})
        return bytes(part.SerializeToString())

    every = (r for group in getattr(request, groups) for s in getattr(group, scopes) for r in getattr(s, records))
    return [only(set(half)) for half in _halve(list(dict.fromkeys(record.trace_id for record in every)))]


class CrashCounter:
    """Counts how often a worker died while it sealed an entry.

    An attempt is an empty file that only a death leaves behind. A row would cost each batch a commit, and an outage
    could keep it from being taken back.
    """

    def __init__(self, data_folder: Path) -> None:
        self._folder = data_folder / "locks" / "attempts"

    def count(self, entry_id: int) -> int:
        return sum(first <= entry_id <= last for _, first, last in self._attempts())

    @contextmanager
    def attempt(self, ids: Sequence[int]) -> Iterator[None]:
        """If the block ends well, these entries have left the inbox."""
        self._folder.mkdir(parents=True, exist_ok=True)
        own = self._folder / f"{ids[0]}-{ids[-1]}-{secrets.token_hex(4)}"
        own.touch()
        try:
            yield
        except (Exception, KeyboardInterrupt):
            own.unlink(missing_ok=True)
            raise
        for path, _, last in self._attempts():
            if last <= ids[-1]:
                path.unlink(missing_ok=True)

    def forget(self) -> None:
        """For when the inbox is replaced, and its ids with it."""
        shutil.rmtree(self._folder, ignore_errors=True)

    def _attempts(self) -> list[tuple[Path, int, int]]:
        named = ((path, path.name.split("-")) for path in self._folder.glob("[0-9]*-[0-9]*-*"))
        return [(path, int(parts[0]), int(parts[1])) for path, parts in named]
