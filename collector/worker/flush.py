"""Waits until all that was acknowledged is published, and does the work itself if no server does."""

import time
from contextlib import ExitStack, suppress

from sqlalchemy import Connection

from collector.store import Store, state, tombstones
from collector.store.catalog import LockedError
from collector.worker.progress import FAILING_SINCE
from schemas.errors import UnavailableError

ASKED, DONE, FAILED, FAULT = "flush:asked", "flush:done", "flush:failed", "worker:fault"


def flush(store: Store) -> None:
    _drain(store)
    erasing = state.load(store.catalog, tombstones.PENDING)
    if erasing:
        from collector.maintenance.erasure.purge import purge

        with store.catalog.lock("upkeep"):
            purge(store)


def clear_fault(db: Connection) -> None:
    for name in (FAULT, FAILING_SINCE):
        state.write(db, name, "")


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
    with ExitStack() as held, suppress(LockedError):
        held.enter_context(store.catalog.lock("worker", wait=False))
        from collector.worker.pipeline import Pipeline

        Pipeline(store).drain()
        failed = state.load(store.catalog, FAULT)
        if failed:  # it was a server's, which has stopped
            with store.catalog.write() as db:
                clear_fault(db)
        return True
    return False
