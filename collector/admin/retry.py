"""Tries again to seal what was set aside."""

import multiprocessing
from collections.abc import Callable
from contextlib import suppress

from collector.store import Store, quarantine
from collector.store.quarantine import Held
from collector.worker.isolation import sift, split
from schemas.errors import FailmineError
from schemas.settings import Settings


def retry(store: Store) -> None:
    """An entry that killed a worker is tried in a process of its own, and halved for as long as it kills that."""
    tried: set[int] = set()
    while untried := [(held.id, held.fatal) for held in quarantine.entries(store) if held.id not in tried]:
        for id_, fatal in untried:
            tried.add(id_)
            if not fatal:
                _replace(store, id_, _seal)
            elif not _survives(store.settings, id_, _seal):
                _survives(store.settings, id_, _halve)


def _seal(store: Store, held: Held) -> list[Held]:
    return sift(store, [held.entry])[1]


def _halve(_store: Store, held: Held) -> list[Held]:
    return [quarantine.hold(half, held.reason, fatal=True) for half in split(held.entry)] or [held]


def _replace(store: Store, id_: int, rest_of: Callable[[Store, Held], list[Held]]) -> None:
    with store.catalog.lock("pipeline", together=True):  # so that no erasure takes it meanwhile
        if held := quarantine.find(store, id_):
            rest = rest_of(store, held)
            with store.catalog.write() as db:
                quarantine.remove(db, [id_])
                quarantine.add(store, db, rest)


def _survives(settings: Settings, id_: int, rest_of: Callable[[Store, Held], list[Held]]) -> bool:
    child = multiprocessing.get_context("spawn").Process(target=_replace_apart, args=(settings, id_, rest_of))
    child.start()
    child.join()
    return child.exitcode == 0


def _replace_apart(settings: Settings, id_: int, rest_of: Callable[[Store, Held], list[Held]]) -> None:
    with suppress(FailmineError, OSError), Store(settings) as store:  # the parent meets the same outage, and reports it
        _replace(store, id_, rest_of)
