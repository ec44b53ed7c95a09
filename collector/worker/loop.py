"""When a serving worker takes each step."""

import logging
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

from collector.common.logs import describe_fault
from collector.maintenance import upkeep
from collector.store import Store, integrity, state, votes
from collector.store.inbox import InboxBatch
from collector.store.publisher import publish, views_are_intact
from collector.worker import flush
from collector.worker.pipeline import BATCH_BYTES, Pipeline
from collector.worker.progress import FAILING_SINCE, FAULT, clear_fault
from schemas.errors import UnavailableError

_IDLE_SECONDS = 0.1
_RETRY_SECONDS = 1.0
_PUBLISH_REST = 20  # times as long as publishing took, so that it stays a small share of the work
_CHECK_SECONDS, _CHECK_REST = 2.0, 500  # the same, for a look at every file

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, store: Store) -> None:
        self._store, self._settings = store, store.settings.worker
        self._pipeline = Pipeline(store)
        self._assemble_at = self._publish_at = self._check_at = 0.0
        self._upkeep_at = time.monotonic() + self._settings.upkeep_seconds
        self._ticket = 0

    def run(self, stopping: threading.Event) -> None:
        """Work until `stopping` is set, then finish what was acknowledged."""
        while True:
            try:
                # Taken again after a fault, which in a cluster may have ended the session that held it.
                with self._store.catalog.lock("worker", together=True):
                    self._work(stopping)
                    return
            except Exception as fault:
                if stopping.is_set():
                    raise
                self._report(describe_fault(fault))  # the work is still there
                stopping.wait(_RETRY_SECONDS)

    def _work(self, stopping: threading.Event) -> None:
        votes.apply_rules(self._store)
        while not stopping.is_set():
            busy = self._step()
            busy |= self._upkeep_if_due(busy)
            stopping.wait(0 if busy else _IDLE_SECONDS)
        self._pipeline.drain()

    def _step(self) -> bool:
        marked = state.load_all(self._store.catalog)
        self._ticket = int(marked.get(flush.ASKED, 0))
        if self._ticket > int(marked.get(flush.DONE, 0)) or marked.get(FAULT):
            self._pipeline.drain()
            with self._store.catalog.write() as db:
                state.write(db, flush.DONE, max(self._ticket, int(state.read(db, flush.DONE) or 0)))
                clear_fault(db)
            return True
        busy = self._anything_due(marked) and self._do_what_is_due(marked)
        self._check_if_due(marked)
        return busy

    def _anything_due(self, marked: Mapping[str, str]) -> bool:
        """Asked first, as the lock would be most of what a waiting worker costs."""
        if time.monotonic() >= self._assemble_at or self._publish_is_due(marked):
            return True
        return self._is_due(self._store.inbox.next_batch(BATCH_BYTES))

    def _do_what_is_due(self, marked: Mapping[str, str]) -> bool:
        with self._store.catalog.lock("pipeline", together=True):
            busy = self._pipeline.seal_if(self._is_due) | self._assemble_if_due()
            if self._publish_is_due(marked):
                began = time.monotonic()
                self._pipeline.publish()
                self._publish_at = time.monotonic() + min(30, _PUBLISH_REST * (time.monotonic() - began))
        return busy

    def _publish_is_due(self, marked: Mapping[str, str]) -> bool:
        return time.monotonic() >= self._publish_at and bool(state.unpublished(marked))

    def _check_if_due(self, marked: Mapping[str, str]) -> None:
        if time.monotonic() < self._check_at:
            return
        began = time.thread_time()
        integrity.check(self._store)
        if not views_are_intact(self._store, marked):
            publish(self._store)
        shortest = self._settings.upkeep_seconds if self._store.shared else _CHECK_SECONDS  # a listing of S3 costs
        self._check_at = time.monotonic() + max(shortest, min(600, _CHECK_REST * (time.thread_time() - began)))

    def _is_due(self, waiting: InboxBatch) -> bool:
        age = abs((datetime.now(UTC) - waiting.since).total_seconds()) if waiting.since else -1
        return waiting.full or age >= self._settings.seal_seconds

    def _assemble_if_due(self) -> bool:
        if time.monotonic() < self._assemble_at:
            return False
        if self._pipeline.assemble(self._settings.quiet_seconds):
            return True
        self._assemble_at = time.monotonic() + self._settings.seal_seconds
        return False

    def _upkeep_if_due(self, busy: bool) -> bool:
        """Ingest goes first, but not for ever."""
        if time.monotonic() < self._upkeep_at + (self._settings.upkeep_seconds if busy else 0):
            return False
        # Set first, so that upkeep which keeps failing does not slow ingest.
        due, self._upkeep_at = self._upkeep_at, time.monotonic() + self._settings.upkeep_seconds
        outcome = upkeep.try_step(self._store)
        # Counted from the end, as a cluster's next sweep is, or a lone worker would wake just too early for that.
        self._upkeep_at = time.monotonic() + self._settings.upkeep_seconds if outcome == "finished" else due
        return outcome == "worked"

    def _report(self, fault: str) -> None:
        log.error("the worker will try again: %s", fault)
        with suppress(UnavailableError), self._store.catalog.write() as db:
            state.write(db, FAULT, fault)
            state.write(db, flush.FAILED, self._ticket)
            state.write(db, FAILING_SINCE, state.read(db, FAILING_SINCE) or datetime.now(UTC).isoformat())
