"""Mends damaged files from raw spans, and gives up those that cannot be mended when told to or when they expire."""

from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import func, select, update

from collector.maintenance.damaged_files import _held_by, discard
from collector.store import Store, integrity
from collector.store.integrity import Damage
from collector.store.tables.store import batches, traces
from collector.worker.flush import flush


class Loss(NamedTuple):
    name: str
    damage: Damage
    traces: int | None  # whose trajectories only this file had. A raw file has none


def mend(store: Store) -> list[Loss]:
    """Returns the files that are still damaged. They stay listed, so that they count again if they are put back."""
    damaged = integrity.check(store)
    if names := [name for name in damaged if name.startswith("trajectories/")]:
        with store.catalog.write() as db:
            db.execute(update(traces).where(_held_by(names)).values(dirty_at=datetime.now(UTC), attempts=0))
        flush(store)
    counts = select(batches.c.file, func.count()).join(traces, traces.c.batch == batches.c.batch)
    with store.catalog.lock("upkeep"):
        with store.catalog.read() as db:
            left = {
                row[0]: row[1] for row in db.execute(counts.where(batches.c.file.in_(names)).group_by(batches.c.file))
            }
        discard(store, set(names) - left.keys())
    with store.catalog.read() as db:
        return [Loss(name, damage, left.get(name)) for name, damage in sorted(integrity.recorded(db).items())]
