"""Finds the traces that must be assembled together because they might be one run."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from sqlalchemy import ColumnElement, Connection, delete, insert, select

from collector.store.database import chunks
from collector.store.tables.store import links
from schemas.trajectory import Trajectory

MAX_TRACES_A_KEY = 64  # more traces than this with one key cannot be told apart

_JOINED = b"joined:"


class LinkedTraces:
    """Traces by the keys they share, gathered step by step from new drafts and from the catalog."""

    def __init__(self) -> None:
        self._traces: defaultdict[bytes, set[str]] = defaultdict(set)
        self.stored: set[str] = set()  # those that have rows in the catalog

    def add(self, db: Connection, keys: Mapping[str, Collection[bytes]]) -> set[str]:
        """Take in these traces with their new keys, and return all that are linked to any trace so far."""
        pairs = [(key, trace_id) for trace_id, own in keys.items() for key in own]
        if db.scalar(select(links.c.key).limit(1)):
            for chunk in chunks(keys):
                pairs += _links(db, links.c.trace_id.in_(chunk))
            for wanted in chunks({key for key, _ in pairs} - self._traces.keys()):
                found = _links(db, links.c.key.in_(wanted))
                self.stored.update(trace_id for _, trace_id in found)
                pairs += found
        for key, trace_id in pairs:
            self._traces[key].add(trace_id)
        return set().union(*self._usable())

    def groups(self, trace_ids: Iterable[str]) -> list[list[str]]:
        """These traces, in the groups that must be assembled together."""
        group_of = {trace_id: [trace_id] for trace_id in trace_ids}
        for sharing in self._usable():
            distinct = {id(group): group for trace_id in sharing if (group := group_of.get(trace_id))}
            largest, *others = sorted(distinct.values(), key=len, reverse=True) or [[]]
            for group in others:
                largest += group
                group_of.update(dict.fromkeys(group, largest))
        return list({id(group): group for group in group_of.values()}.values())

    def newly_linked(self, db: Connection, keys: Mapping[str, Collection[bytes]]) -> list[str]:
        """Those of these traces that another worker has linked to another trace since they were taken in."""
        open_keys = {key for own in keys.values() for key in own if len(self._traces[key]) <= MAX_TRACES_A_KEY}
        found = (pair for chunk in chunks(open_keys) for pair in _links(db, links.c.key.in_(chunk)))
        grown = {key for key, trace_id in found if trace_id not in self._traces[key]}
        return [trace_id for trace_id, own in keys.items() if not grown.isdisjoint(own)]

    def _usable(self) -> list[set[str]]:
        return [ids for key, ids in self._traces.items() if len(ids) <= MAX_TRACES_A_KEY or key.startswith(_JOINED)]


def _links(db: Connection, which: ColumnElement[bool]) -> list[tuple[bytes, str]]:
    return [(row.key, row.trace_id) for row in db.execute(select(links).where(which))]


def save(
    db: Connection, stale: Iterable[str], keys: Mapping[str, Collection[bytes]], runs: Sequence[Trajectory]
) -> None:
    """Replace the links of the `stale` traces with these keys."""
    for chunk in chunks(stale):
        db.execute(delete(links).where(links.c.trace_id.in_(chunk)))
    pairs = {(key, trace_id) for trace_id, own in keys.items() for key in own}
    # Traces that were joined are redone together even if the key that joined them comes to have too many.
    for run in runs:
        if len(run.trace_ids) > 1:
            pairs.update((_JOINED + bytes.fromhex(run.trace_ids[0]), trace_id) for trace_id in run.trace_ids)
    if pairs:
        db.execute(insert(links), [{"key": key, "trace_id": trace_id} for key, trace_id in pairs])
