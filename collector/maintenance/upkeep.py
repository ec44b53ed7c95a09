"""The upkeep that a serving worker does by itself, in steps short enough for ingest to go on between them."""

from collector.maintenance.compaction import compact_once
from collector.maintenance.gc import collect
from collector.maintenance.retention import expire_damaged, expire_once
from collector.store import Store, state, tombstones


def step(store: Store) -> bool:
    """Do the next thing that is due. False if nothing was left. The caller holds the `upkeep` lock."""
    if state.load(store.catalog, tombstones.PENDING):
        from collector.maintenance.erasure.purge import purge

        purge(store)
        return True
    expire_damaged(store)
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
