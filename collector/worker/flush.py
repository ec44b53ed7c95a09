"""Waits until all that was acknowledged is published, and does the work itself if no server does."""

import time

from collector.store import Store, state, tombstones
from collector.worker.progress import FAULT, clear_fault
from schemas.errors import UnavailableError

ASKED, DONE, FAILED = "flush:asked", "flush:done", "flush:failed"  # each the number of the latest such request


def flush(store: Store) -> None:
    """Publish all that was acknowledged, and finish any erasure."""
    _drain(store)
    if state.load(store.catalog, tombstones.PENDING):
        from collector.maintenance.erasure.purge import purge

        with store.catalog.lock("upkeep"):
            purge(store)


def _drain(store: Store) -> None:
    ticket, began = None, time.monotonic()
    while not _drain_here(store):
        # The server's worker does it, with the server's settings.
        if ticket is None:
            with store.catalog.write() as db:
                ticket = state.increment(db, ASKED)
        time.sleep(min(1, 0.05 + (time.monotonic() - began) / 50))
        marked = state.load_all(store.catalog)
        if int(marked.get(DONE, 0)) >= ticket:
            return
        if int(marked.get(FAILED, 0)) >= ticket:
            raise UnavailableError(f"the collector's worker could not finish: {marked.get(FAULT)}")


def _drain_here(store: Store) -> bool:
    """False if a worker is running."""
    with store.catalog.try_lock("worker") as locked:
        if locked:
            from collector.worker.pipeline import Pipeline

            Pipeline(store).drain()
            if state.load(store.catalog, FAULT):  # it was a server's, which has stopped
                with store.catalog.write() as db:
                    clear_fault(db)
    return locked
