"""Moves the store in the data folder to the cluster that the settings name."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from collector.admin.transfer import folder_settings, holds_data, transfer, without_workers
from collector.store import Store, files, integrity
from collector.store.tables.erasure import outside_copies
from collector.store.tables.store import traces
from collector.worker.flush import flush
from schemas.errors import FailmineError
from schemas.settings import Settings


class MoveResult(NamedTuple):
    files: int
    traces: int


def move(settings: Settings, progress: Callable[[int, int], object]) -> MoveResult | None:
    """None if it had been moved already. The folder is left as it was."""
    folder = settings.data.resolve()
    if not settings.storage.shared:
        raise FailmineError("there is no cluster to move to. Set storage.catalog and storage.files.")
    if not (folder / "catalog.sqlite").exists():
        raise FailmineError(f"{folder} holds no store. Name the folder to move with --data.")

    def note(db: Connection) -> None:
        row = {"path": str(folder), "kind": "folder", "made_at": datetime.now(UTC)}
        db.execute(target.catalog.insert(outside_copies).values(row).on_conflict_do_nothing())

    with Store(folder_settings(settings, folder)) as source, Store(settings) as target:
        with target.catalog.read() as db:
            if db.execute(select(outside_copies).filter_by(path=str(folder), kind="folder")).first():
                return None
        integrity.check(source, thorough=True)
        flush(source)
        if damaged := integrity.check(source):
            raise FailmineError(f"nothing was moved: {integrity.describe(damaged)}. {integrity.FIX}")
        with without_workers(source.catalog, "move it"), without_workers(target.catalog, "move"):
            with target.catalog.read() as db:
                if holds_data(db):
                    raise FailmineError("the cluster already holds a store. Move to an empty database and prefix.")
            if source.inbox.last_id():
                raise FailmineError(f"a receiver is still writing to {folder}. Stop it, then move.")
            transfer(source, target, progress, note)
        with target.catalog.read() as db:
            return MoveResult(len(files.live(db)), db.scalar(select(func.count()).select_from(traces)) or 0)
