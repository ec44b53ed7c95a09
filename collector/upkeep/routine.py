"""The upkeep that a serving worker does by itself, in steps short enough for ingest to go on between them."""

from collector.store import Store, marks, tombstones
from collector.upkeep import mending
from collector.upkeep.collecting import collect
from collector.upkeep.compaction import compact_once
from collector.upkeep.retention import expire_once


def step(store: Store) -> bool:
    """Do the next thing that is due. False if nothing was left. The caller holds the `upkeep` lock."""
    with store.catalog.read() as db:
        erasing = marks.read(db, tombstones.PENDING)
    if erasing:
        from collector.upkeep.purging import purge

        purge(store)
        return True
    mending.expire(store)
    if expire_once(store) or compact_once(store):
        return True
    collect(store)
    return False


def run(store: Store) -> None:
    """Do all that is due."""
    busy = True
    while busy:
        with store.catalog.lock("upkeep"):
            busy = step(store)
