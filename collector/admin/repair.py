"""What a rebuild repairs: damaged files, from their raw spans, and requests that were set aside."""

import multiprocessing
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import func, select

from collector.maintenance.retention import discard_damaged, held_by_files
from collector.store import Store, integrity, quarantine
from collector.store.dirty import mark_dirty
from collector.store.integrity import Damage
from collector.store.quarantine import QuarantinedEntry
from collector.store.tables.store import batches, traces
from collector.worker.flush import flush
from collector.worker.isolation import seal_by_halves, split_entry
from schemas.errors import FailmineError
from schemas.settings import Settings


class UnmendedFile(NamedTuple):
    name: str
    damage: Damage
    traces: int | None  # whose trajectories only this file had. A raw file has none


def mend(store: Store) -> list[UnmendedFile]:
    """Redo what damaged files held. Returns those still damaged, which stay listed in case they are put back."""
    damaged = integrity.check(store)
    if names := [name for name in damaged if name.startswith("trajectories/")]:
        with store.catalog.write() as db:
            mark_dirty(db, db.scalars(select(traces.c.trace_id).where(held_by_files(names))).all(), afresh=True)
        flush(store)
    counts = (
        select(batches.c.file, func.count()).join(traces, traces.c.batch == batches.c.batch).group_by(batches.c.file)
    )
    with store.catalog.lock("upkeep"):
        with store.catalog.read() as db:
            left = dict(db.execute(counts.where(batches.c.file.in_(names))).all())
        discard_damaged(store, set(names) - left.keys())
    with store.catalog.read() as db:
        return [UnmendedFile(name, damage, left.get(name)) for name, damage in sorted(integrity.recorded(db).items())]


def retry_quarantined(store: Store) -> None:
    """An entry that killed a worker is tried in a process of its own, and halved for as long as it kills that."""
    tried: set[int] = set()
    while untried := [(held.id, held.fatal) for held in quarantine.entries(store) if held.id not in tried]:
        for id_, fatal in untried:
            tried.add(id_)
            if not fatal:
                _replace(store, id_, _seal_entry)
            elif not _survives(store.settings, id_, _seal_entry):
                _survives(store.settings, id_, _halve)


def _seal_entry(store: Store, held: QuarantinedEntry) -> list[QuarantinedEntry]:
    return seal_by_halves(store, [held.entry])[1]


def _halve(_store: Store, held: QuarantinedEntry) -> list[QuarantinedEntry]:
    return [quarantine.make_entry(half, held.reason, fatal=True) for half in split_entry(held.entry)] or [held]


def _replace(store: Store, id_: int, rest_of: Callable[[Store, QuarantinedEntry], list[QuarantinedEntry]]) -> None:
    with store.catalog.lock("pipeline", together=True):  # so that no erasure takes it meanwhile
        if held := quarantine.find(store, id_):
            rest = rest_of(store, held)
            with store.catalog.write() as db:
                quarantine.remove(db, [id_])
                quarantine.add(store, db, rest)


def _survives(
    settings: Settings, id_: int, rest_of: Callable[[Store, QuarantinedEntry], list[QuarantinedEntry]]
) -> bool:
    child = multiprocessing.get_context("spawn").Process(target=_replace_apart, args=(settings, id_, rest_of))
    child.start()
    child.join()
    return child.exitcode == 0


def _replace_apart(
    settings: Settings, id_: int, rest_of: Callable[[Store, QuarantinedEntry], list[QuarantinedEntry]]
) -> None:
    with suppress(FailmineError, OSError), Store(settings) as store:  # the parent meets the same outage, and reports it
        _replace(store, id_, rest_of)
