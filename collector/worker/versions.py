"""The one transaction that replaces some traces' trajectories with a new version."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

from sqlalchemy import Connection, bindparam, case, literal, select, update

from collector.normalize.normalizer import AssembledRun
from collector.store import Store, files, state, votes
from collector.store.database import chunks
from collector.store.dirty import mark_dirty
from collector.store.tables.base import UtcDateTime
from collector.store.tables.queue import cases
from collector.store.tables.store import superseded, traces
from collector.worker import links
from collector.worker.admission import Admission
from collector.worker.loader import Known
from schemas.errors import ConflictError
from schemas.trajectory import Trajectory

log = logging.getLogger(__name__)

# A trace is changed only if its version still is the one read, so that two workers cannot both replace one version.
_SAME_VERSION = update(traces).where(
    traces.c.trace_id == bindparam("key"), traces.c.batch.is_not_distinct_from(bindparam("was_batch"))
)
_SAME_SPANS = traces.c.raw_batches == bindparam("was_raw")


@dataclass
class Version:
    batch: int
    known: Mapping[str, Known]
    faults: Mapping[str, str]
    neighbours: links.Neighbours
    admission: Admission
    drafts: list[AssembledRun] = field(default_factory=list)
    runs: list[Trajectory] = field(default_factory=list)


def commit(store: Store, version: Version, written: files.Written | None) -> None:
    """Raises ConflictError, and changes nothing, if another worker has replaced one of the traces' versions."""
    redone = {draft.trace_id: draft for draft in version.drafts}
    replaced = [{"batch": old, "trace_id": id_} for id_ in redone if (old := version.known[id_].batch)]
    with store.catalog.write() as db:
        _record(db, version, redone)
        _leave(db, version, version.known.keys() - redone.keys())
        keys = {trace_id: draft.links for trace_id, draft in redone.items()}
        if store.shared:
            mark_dirty(db, version.neighbours.overtaken(db, keys))
        links.save(db, redone.keys() & version.neighbours.stored, keys, version.runs)
        if written:
            files.register(db, written, version.batch)
        # Only now is it known whose these spans are. They are hidden at once, and purged by the next upkeep.
        replaced += [{"batch": version.batch, "trace_id": id_} for id_ in version.admission.record(db, version.runs)]
        if replaced:
            db.execute(store.catalog.insert(superseded).on_conflict_do_nothing(), replaced)
            _follow_cases(db, version)
        if written or replaced:
            votes.rematch_for(db, redone, version.runs)
            state.mark_changed(db, "trajectories")


def _record(db: Connection, version: Version, redone: Mapping[str, AssembledRun]) -> None:
    services = {trace_id: run.service for run in version.runs for trace_id in run.trace_ids}
    changes = [
        {
            "key": trace_id,
            "was_raw": version.known[trace_id].raw_batches,
            "was_batch": version.known[trace_id].batch,
            "batch": version.batch if trace_id in services else None,
            "service": services.get(trace_id, draft.service),
            "spans": draft.spans,
            "dialects": " ".join(draft.dialects),
            "state": "assembled" if trace_id in services else "no_agent_work",
        }
        for trace_id, draft in sorted(redone.items())
    ]
    # A trace that another worker has added spans to meanwhile is still dirty.
    dirty_at = case((~_SAME_SPANS, literal(datetime.now(UTC), UtcDateTime)))
    clean = _SAME_VERSION.values(dirty_at=dirty_at, attempts=0, reason=None)
    if changes and db.execute(clean, changes).rowcount != len(changes):
        raise ConflictError("a trace changed while it was being assembled")


def _leave(db: Connection, version: Version, trace_ids: Collection[str]) -> None:
    for trace_id in trace_ids:
        was = version.known[trace_id]
        change = _SAME_VERSION.where(_SAME_SPANS).values(dirty_at=None, attempts=0)
        if reason := version.faults.get(trace_id):
            log.warning("trace %s is set aside: %s", trace_id, reason)
            change = change.values(state="set_aside", reason=reason)
        db.execute(change, {"key": trace_id, "was_raw": was.raw_batches, "was_batch": was.batch})


def _follow_cases(db: Connection, version: Version) -> None:
    """Point each case at the trajectory that now holds its anchor."""
    holders: dict[str, list[Trajectory]] = {}
    for run in version.runs:
        for trace_id in run.trace_ids:
            holders.setdefault(trace_id, []).append(run)
    anchors = select(cases.c.case_id, cases.c.trace_id, cases.c.span_id, cases.c.trajectory_id)
    for chunk in chunks(holders):
        for anchor in db.execute(anchors.where(cases.c.trace_id.in_(chunk))).all():
            runs = holders[anchor.trace_id]
            holder = next((run for run in runs if anchor.span_id in run.span_ids), runs[-1])
            if holder.id != anchor.trajectory_id:
                db.execute(update(cases).where(cases.c.case_id == anchor.case_id).values(trajectory_id=holder.id))
                state.mark_changed(db, "cases")
