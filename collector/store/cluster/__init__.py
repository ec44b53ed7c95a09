"""The store's parts when several machines share it: PostgreSQL and S3. They need the `cluster` extra."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import select

from collector.store import state
from collector.store.state import PLACE
from collector.store.tables.store import files
from schemas.errors import FailmineError

if TYPE_CHECKING:
    from collector.store import Store
    from collector.store.catalog import Catalog
    from collector.store.files import Files
    from collector.store.inbox import Inbox
    from schemas.settings.collector import StorageSettings


def open_parts(storage: StorageSettings, folder: Path) -> tuple[Catalog, Inbox, Files]:
    if not (storage.catalog and storage.files):
        raise FailmineError("a cluster needs both storage.catalog and storage.files. Set both, or neither.")
    try:
        from collector.store.cluster.bucket import Bucket
        from collector.store.cluster.catalog import SharedCatalog
        from collector.store.cluster.inbox import SharedInbox
    except ImportError as error:
        raise FailmineError(
            f"[storage] needs failmine's `cluster` extra ({error}). Install failmine with it."
        ) from None
    catalog = SharedCatalog(storage.catalog, storage.takeover_seconds)
    return catalog, SharedInbox(storage.catalog, catalog), Bucket(storage.files, folder)


def check_pairing(store: Store) -> None:
    """A catalog that was given another store's files would delete them as orphans."""
    with store.catalog.lock("publish"):
        there = store.files.listing().keys()
        with store.catalog.read() as db:
            retired_at = {row.name: row.retired_at for row in db.execute(select(files.c.name, files.c.retired_at))}
            if state.read(db, PLACE) == store.place:  # another process has just begun the store
                return
    if missing := [name for name, retired in retired_at.items() if not retired and name not in there]:
        raise FailmineError(f"{store.place} lacks this catalog's files, such as {missing[0]}. Check storage.files.")
    if there and not there & retired_at.keys():
        raise FailmineError(f"{store.place} holds another catalog's files. Choose an empty prefix in storage.files.")
