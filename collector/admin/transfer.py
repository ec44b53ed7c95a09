"""Copies a store between a folder and a cluster, and verifies the copy. Moves, backups and restores all do."""

import hashlib
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Row, Table, delete, insert, select

from collector.store import Store, files, integrity, state
from collector.store.catalog import Catalog
from collector.store.files import checksum
from collector.store.state import PLACE
from collector.store.tables import all_tables
from collector.store.tables.erasure import tombstones
from collector.store.tables.feedback import feedback
from collector.store.tables.queue import cases
from collector.store.tables.results import evaluations, subjects
from collector.store.tables.store import quarantine, traces
from schemas.errors import FailmineError, UnavailableError
from schemas.settings import Settings
from schemas.settings.collector import StorageSettings

_PAGE_ROWS = 500


def folder_settings(settings: Settings, folder: Path) -> Settings:
    """The same settings, for a store that is wholly in this folder."""
    return settings.model_copy(update={"data": folder, "storage": StorageSettings()})


def holds_data(db: Connection) -> bool:
    tables = (traces, feedback, cases, evaluations, subjects, tombstones, quarantine)
    return any(db.execute(select(table).limit(1)).first() for table in tables)


@contextmanager
def without_workers(catalog: Catalog, job: str) -> Iterator[None]:
    """Keep workers and upkeep out for the block. `job` completes the message if a worker is running."""
    with catalog.try_lock("worker") as locked:
        if not locked:
            raise FailmineError(f"a collector's worker is using the store. Stop it, then {job}.")
        with catalog.lock("upkeep"):
            yield


def transfer(
    source: Store,
    target: Store,
    progress: Callable[[int, int], object] = lambda done, total: None,
    also: Callable[[Connection], object] = lambda db: None,
) -> None:
    """Replace `target`'s catalog and files. `also` runs in the one transaction that makes the change.

    Files that an earlier try left whole are not sent again.
    """
    with source.catalog.read() as db:
        live, damaged = files.live(db), integrity.recorded(db)
    names = [name for name in live if name not in damaged]
    there = target.files.listing()
    for done, name in enumerate(names, 1):
        with source.files.local(name) as path:
            if not (name in there and _same(path, target, name)):
                target.files.put(name, partial(shutil.copyfile, path))
                if not _same(path, target, name):
                    raise UnavailableError(f"{name} was read back from {target.place} with other bytes. Try again.")
        progress(done, len(names))
    with source.catalog.read() as original, target.catalog.write() as db:
        if files.live(original) != live:
            raise FailmineError("the store changed while it was copied. Stop all that uses it, and try again.")
        replace_rows(original, db, all_tables())
        state.write(db, PLACE, target.place)
        also(db)


def replace_rows(source: Connection, target: Connection, tables: Sequence[Table]) -> None:
    for table in reversed(tables):
        target.execute(delete(table))
    for table in tables:
        sent = 0
        for page in _pages(source, table):
            target.execute(insert(table), [row._asdict() for row in page])
            sent += _digest(page)
        if sent != sum(map(_digest, _pages(target, table))):
            raise FailmineError(f"the copy of the table {table.name} differs from the original. Nothing was changed.")


def _same(path: Path, target: Store, name: str) -> bool:
    with target.files.local(name) as copy:
        return checksum(copy) == checksum(path)


def _pages(db: Connection, table: Table) -> Iterator[Sequence[Row[*tuple[Any, ...]]]]:
    size = 1 if table is quarantine else _PAGE_ROWS  # its rows may be whole requests
    return db.execute(select(table).execution_options(yield_per=size)).partitions()


def _digest(rows: Sequence[Row[*tuple[Any, ...]]]) -> int:
    """A sum, as two databases need not give their rows in one order."""
    return sum(int.from_bytes(hashlib.sha256(repr(tuple(row)).encode()).digest()) for row in rows)
