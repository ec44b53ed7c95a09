"""Deletes files that nothing needs: those retired long enough ago, and what a crash left behind."""

import shutil
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from sqlalchemy import delete, select

from collector.store import Store
from collector.store.database import chunks
from collector.store.publisher import publish
from collector.store.tables.store import batches, files, superseded

_RAW_GRACE = timedelta(minutes=1)  # no view reads raw files
_ORPHAN_SECONDS = 3600  # a younger one may be about to be registered
_SPILL_SECONDS = 86_400


def collect(store: Store, at_once: bool = False) -> None:
    """Delete them. The caller holds the `upkeep` lock, and for `at_once`, which gives no grace, `pipeline` too."""
    publish(store)  # so that the views name no retired file
    with store.catalog.lock("publish"):
        now, grace = datetime.now(UTC), timedelta(minutes=store.settings.worker.grace_minutes)
        on_disk = store.files.listing()
        with store.catalog.write() as db:  # which fails if this process has stalled and lost its locks
            known = db.execute(select(files.c.name, files.c.kind, files.c.retired_at, files.c.damage)).all()
        spent = []
        for file in known:
            wait = min(grace, _RAW_GRACE) if file.kind == "raw" else grace
            if file.retired_at and (at_once or file.damage or now - file.retired_at >= wait):
                spent.append(file.name)
        unlisted = on_disk.keys() - {file.name for file in known}
        orphans = [name for name in unlisted if at_once or time.time() - on_disk[name] > _ORPHAN_SECONDS]
        for name in (*spent, *orphans):
            store.files.delete(name)
    if spent:
        with store.catalog.write() as db:
            for chunk in chunks(spent):
                db.execute(delete(files).where(files.c.name.in_(chunk)))
            db.execute(delete(superseded).where(superseded.c.batch.not_in(select(batches.c.batch))))
    for folder in store.folder.glob("spill-*"):
        with suppress(FileNotFoundError):
            if at_once or time.time() - folder.stat().st_mtime > _SPILL_SECONDS:
                shutil.rmtree(folder)
