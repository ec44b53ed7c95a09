"""Restores a backup. It is verified, and erasures are applied to it, before it replaces anything."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import delete, select

from collector.admin import backups
from collector.admin.transfer import folder_settings, holds_data, transfer, without_workers
from collector.common.files import sync
from collector.maintenance.gc import collect
from collector.maintenance.rewrite import KINDS
from collector.store import Store, files, integrity, state, tombstones
from collector.store.catalog import Catalog, FolderCatalog
from collector.store.database import Database
from collector.store.inbox import FolderInbox
from collector.store.sqlite import DamagedError, Sqlite
from collector.store.state import PLACE
from collector.store.tables.erasure import outside_copies
from collector.store.tables.queue import sessions
from collector.worker.flush import flush
from collector.worker.isolation import CrashCounter
from schemas.errors import FailmineError, UnavailableError
from schemas.settings import Settings


class RestoreResult(NamedTuple):
    made_at: datetime
    erasures_kept: bool  # False where the catalog that knew of them was damaged


class _ExistingStore(NamedTuple):
    in_use: bool
    tombstones: dict[str, datetime] | None
    copies: list[dict[str, Any]]


@contextmanager
def open_backup(
    settings: Settings, backup: Path, beside: Path | None = None, allow_damaged: bool = False
) -> Iterator[tuple[Store, backups.Manifest]]:
    """The backup, verified and opened as a store of its own."""
    with tempfile.TemporaryDirectory(prefix="spill-", dir=beside) as scratch:
        manifest = backups.unpack(backup, Path(scratch))
        with Store(folder_settings(settings, Path(scratch))) as store:
            # The manifest shows only that the files are as they were copied, and the catalog how they were written.
            damaged = integrity.check(store, thorough=True)
            if not allow_damaged and (lost := {n: d for n, d in damaged.items() if n.startswith(KINDS)}):
                raise FailmineError(
                    f"{backup} is not whole, as it was made of a damaged store: {integrity.describe(lost)}. Nothing "
                    "was changed. To restore the rest, pass --allow-damaged, and then run `collector rebuild`."
                )
            yield store, manifest


def restore(settings: Settings, backup: Path, replace: bool, allow_damaged: bool = False) -> RestoreResult:
    folder = settings.data.resolve()
    files.make_private(folder)
    with ExitStack() as held:
        # A damaged folder cannot be opened as a store.
        cluster = held.enter_context(Store(settings)) if settings.storage.shared else None
        catalog = cluster.catalog if cluster else held.enter_context(closing(FolderCatalog(folder)))
        held.enter_context(without_workers(catalog, "restore"))
        existing = _inspect_existing(catalog, None if cluster else FolderInbox(folder, catalog))
        if existing.in_use and not replace:
            other = "to another database and prefix" if cluster else "with --data NEW"
            place = cluster.place if cluster else folder
            raise FailmineError(f"{place} already holds a store. Pass --yes to replace it, or restore {other}.")
        with open_backup(settings, backup, folder, allow_damaged) as (incoming, manifest):
            with incoming.catalog.write() as db:
                db.execute(delete(sessions))  # one that has ended since the backup must not come back
                if existing.copies:
                    db.execute(incoming.catalog.insert(outside_copies).on_conflict_do_nothing(), existing.copies)
            _erase_again(incoming, existing.tombstones or {})
            if cluster:
                transfer(incoming, cluster)
            else:
                _move(incoming, folder)
            _move_reports(incoming.folder, folder)
        store = cluster or held.enter_context(Store(settings))
        with store.catalog.lock("pipeline"):
            collect(store, at_once=True)
            store.catalog.scrub()
    return RestoreResult(manifest.made_at, existing.tombstones is not None)


def _inspect_existing(catalog: Catalog, inbox: FolderInbox | None) -> _ExistingStore:
    """A cluster's inbox is not replaced: its receivers may go on acknowledging."""
    existing = _ExistingStore(in_use=True, tombstones=None, copies=[])
    with suppress(DamagedError):
        catalog.migrate()
        with catalog.read() as db:
            copies = [dict(row) for row in db.execute(select(outside_copies)).mappings()]
            existing, in_use = _ExistingStore(True, tombstones.read_all(db), copies), holds_data(db)
        if inbox:
            with closing(inbox):
                inbox.create()
                in_use |= bool(inbox.last_id())
        existing = existing._replace(in_use=in_use)
    return existing


def _erase_again(incoming: Store, erased_at: dict[str, datetime]) -> None:
    """A backup may hold traces with no trajectory that retention had dropped before the erasure could name them."""
    flush(incoming)
    with incoming.catalog.write() as db:
        tombstones.add_and_search(db, erased_at)
    flush(incoming)


def _move_reports(source: Path, folder: Path) -> None:
    shutil.rmtree(folder / "reports", ignore_errors=True)
    if (source / "reports").exists():
        (source / "reports").replace(folder / "reports")


def _move(incoming: Store, folder: Path) -> None:
    """Files first, under names that nothing lists yet. The catalog's replacement is the moment of the change."""
    state.save(incoming.catalog, PLACE, "")
    CrashCounter(folder).forget()
    added = [folder / name for name in incoming.files.listing() if not (folder / name).exists()]
    try:
        for name in incoming.files.listing():
            target = folder / name
            target.parent.mkdir(0o700, exist_ok=True)
            (incoming.folder / name).replace(target)
            sync(target.parent)
        _replace(incoming.catalog, folder)
    except (UnavailableError, OSError):
        for path in added:
            path.unlink(missing_ok=True)
        raise
    _replace(incoming.inbox.database, folder)


def _replace(database: Database, folder: Path) -> None:
    assert isinstance(database, Sqlite)
    target = folder / database.path.name
    try:
        database.copy_to(target)
    except DamagedError:
        for path in folder.glob(target.name + "*"):
            path.unlink()
        database.copy_to(target)
