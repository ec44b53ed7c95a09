"""What a rebuild repairs: damaged files, from their raw spans, and requests that were set aside."""

import multiprocessing
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import func, select

from collector.maintenance.gc import collect
from collector.maintenance.retention import discard_damaged, held_by
from collector.store import Store, integrity, quarantine
from collector.store.dirty import mark_dirty
from collector.store.integrity import Damage
from collector.store.quarantine import QuarantinedEntry
from collector.store.tables.store import batches, traces
from collector.worker.flush import flush
from collector.worker.isolation import seal_by_halves, split_entry
from schemas.errors import FailmineError
from schemas.settings import Settings

_Attempt = Callable[[Store, QuarantinedEntry], list[QuarantinedEntry]]  # returns what must stay set aside


class UnmendedFile(NamedTuple):
    name: str
    damage: Damage
    traces: int | None  # whose trajectories only this file had. A raw file has none


def repair_files(store: Store, drop: bool) -> list[str]:
    """Mend what can be, with `drop` give up the rest, and return a line of text for each file."""
    before, losses = integrity.check(store), mend(store)
    # A file that cannot be read may be whole.
    dropped = {loss.name for loss in losses if drop and loss.damage != "unreadable"}
    lines = [f"Mended from raw spans: {name}." for name in sorted(before.keys() - {loss.name for loss in losses})]
    for name, damage, count in losses:
        cost = f"No whole raw spans are left for {count:,} of its traces" if count else "Its spans cannot be rebuilt"
        outcome = "Given up" if name in dropped else "Not mended"
        lines.append(f"{outcome}: {integrity.describe({name: damage})}. {cost}.")
    if len(dropped) < len(losses):
        lines.append("Put each back or make it readable, or restore a backup. `--drop-damaged` gives up what is lost.")
    if before:
        with store.catalog.lock("upkeep"):
            discard_damaged(store, dropped)
            collect(store)
        flush(store)
    return lines


def report_quarantine(store: Store, drop: bool) -> list[str]:
    """A line of text on the requests that are still set aside, if any are. With `drop`, they are given up."""
    with store.catalog.write() as db:
        if not (held := quarantine.summary(db)):
            return []
        if drop:
            quarantine.remove_all(db)
    return [f"Given up: {held}." if drop else f"Not mended: {held}. `--drop-set-aside` gives them up."]


def mend(store: Store) -> list[UnmendedFile]:
    """Redo what damaged files held. Returns those still damaged, which stay listed in case they are put back."""
    damaged = integrity.check(store)
    if names := [name for name in damaged if name.startswith("trajectories/")]:
        with store.catalog.write() as db:
            mark_dirty(db, db.scalars(select(traces.c.trace_id).where(held_by(names))).all(), afresh=True)
        flush(store)
    counts = select(batches.c.file, func.count()).join(traces, traces.c.batch == batches.c.batch)
    with store.catalog.lock("upkeep"):
        with store.catalog.read() as db:
            left = dict(db.execute(counts.where(batches.c.file.in_(names)).group_by(batches.c.file)).all())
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


def _replace(store: Store, id_: int, attempt: _Attempt) -> None:
    with store.catalog.lock("pipeline", together=True):  # so that no erasure takes it meanwhile
        if held := quarantine.find(store, id_):
            rest = attempt(store, held)
            with store.catalog.write() as db:
                quarantine.remove(db, [id_])
                quarantine.add(store, db, rest)


def _survives(settings: Settings, id_: int, attempt: _Attempt) -> bool:
    child = multiprocessing.get_context("spawn").Process(target=_replace_apart, args=(settings, id_, attempt))
    child.start()
    child.join()
    return child.exitcode == 0


def _replace_apart(settings: Settings, id_: int, attempt: _Attempt) -> None:
    with suppress(FailmineError, OSError), Store(settings) as store:  # the parent meets the same outage, and reports it
        _replace(store, id_, attempt)
