"""Checks that what was accepted is published by a real store, with nothing set aside, and shows in every view."""

import hashlib
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import select

from benchmarks.fuzz.findings import Findings
from benchmarks.fuzz.intake import Entry
from collector.otlp import codec
from collector.otlp.records import by_resource
from collector.store import Store, queries, views
from collector.store.tables.store import quarantine, traces
from collector.worker.flush import flush
from schemas.jsontext import dumps, loads
from schemas.selection import Selection
from schemas.settings import Settings


class Accepted(NamedTuple):
    given: bytes
    entries: list[Entry]


def check_publishing(batch: Sequence[Accepted], findings: Findings) -> None:
    """A batch that shows a new fault is halved, down to the input at fault."""
    if not batch or not (fault := _fault_in(batch)) or not findings.is_new(fault):
        return
    if len(batch) > 1:
        check_publishing(batch[: len(batch) // 2], findings)
        if findings.is_new(fault):
            check_publishing(batch[len(batch) // 2 :], findings)
    findings.note(fault, batch[0].given)


def _fault_in(batch: Sequence[Accepted]) -> Exception | None:
    with tempfile.TemporaryDirectory() as folder, Store(Settings(data=Path(folder))) as store:
        try:
            for given, entries in batch:
                for entry in entries:
                    store.inbox.append(entry.kind, _renamed(entry, given))
            flush(store)
            _read_all(store)
        except Exception as fault:  # noqa: BLE001 - each is a finding
            return fault
    return None


def _read_all(store: Store) -> None:
    with store.catalog.read() as db:
        reasons = {reason for table in (traces, quarantine) for reason in db.scalars(select(table.c.reason))} - {None}
    assert not reasons, reasons
    for run in queries.trajectories(store, Selection()):
        dumps(run)
    with store.query() as connection:
        for view in views.PUBLIC:
            connection.execute(f"FROM {view}").fetchall()


def _renamed(entry: Entry, given: bytes) -> bytes:
    """Under ids of this input's own, so that no other copy of a span or vote hides the change."""
    salt = hashlib.md5(given).digest()
    if entry.kind == "feedback":
        return dumps([vote | {"id": salt.hex()[:8] + vote["id"][8:]} for vote in loads(entry.body)]).encode()
    request = codec.from_protobuf(entry.kind, entry.body)
    for _, scopes in by_resource(request):
        for record in (record for _, records in scopes for record in records if record.trace_id):
            record.trace_id = hashlib.md5(salt + record.trace_id).digest()
    return request.SerializeToString()
