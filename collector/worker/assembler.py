"""Assembling: dirty traces become a new version of their trajectories. Late spans and rebuilds take this path too."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from collector.common.logs import describe_fault
from collector.normalize.normalizer import AssembledRun, Normalizer
from collector.otlp.records import RawTrace
from collector.store import Store, files, rows
from collector.worker import loader
from collector.worker.admission import Admission
from collector.worker.links import Neighbours
from collector.worker.loader import Known, Loader
from collector.worker.seal import Sealed
from collector.worker.versions import Version, commit


@dataclass
class _Reading:
    """The traces in hand. Each is a draft, or has a fault, or has lost its raw spans to retention."""

    admission: Admission
    known: dict[str, Known] = field(default_factory=dict)
    drafts: dict[str, AssembledRun] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)
    neighbours: Neighbours = field(default_factory=Neighbours)


class Assembler:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.loader = Loader(store)
        self._normalizer = Normalizer(store.settings.normalize)

    def assemble(self, trace_ids: Collection[str], sealed: Sealed | None = None) -> None:
        reading = self._gather(trace_ids, sealed)
        version = Version(files.new_batch(), reading.known, reading.faults, reading.neighbours, reading.admission)
        encoder = rows.Encoder(version.batch)
        encoded: list[tuple[Any, ...]] = []
        for group in reading.neighbours.groups(reading.known):
            # A group that cannot be redone in full keeps the trajectories it has.
            if not all(trace_id in reading.drafts for trace_id in group):
                continue
            drafts = [reading.drafts[trace_id] for trace_id in group]
            try:
                runs = self._normalizer.assemble(drafts)
                encoded += [encoder.row(run) for run in runs]
            except Exception as fault:  # noqa: BLE001 - one trace must not block the others
                reading.faults.update(dict.fromkeys(group, f"it could not be assembled: {describe_fault(fault)}"))
            else:
                version.drafts += drafts
                version.runs += runs
        reading.admission.decide(reading.known.keys() - {draft.trace_id for draft in version.drafts}, version.runs)
        commit(self.store, version, rows.write(self.store.files, encoded) if encoded else None)

    def screen(self, trace_ids: Collection[str]) -> None:
        """Have any of these traces purged that an erasure covers, without assembling them."""
        admission = Admission(self.store)
        admission.decide(trace_ids, [])
        with self.store.catalog.write() as db:
            admission.record(db, [])

    def _gather(self, trace_ids: Collection[str], sealed: Sealed | None) -> _Reading:
        reading, wanted, asked = _Reading(Admission(self.store)), set(trace_ids), set[str]()
        order = {trace_id: place for place, trace_id in enumerate(trace_ids)}
        while wanted:
            asked |= wanted
            # In order of arrival, which keeps a conversation's turns together and so compresses better.
            found = sorted(loader.known(self.store, wanted), key=lambda trace: order.get(trace.trace_id, 0))
            reading.known.update((trace.trace_id, trace) for trace in found)
            for _, records in self.loader.load([t for t in found if self._fits(t, reading)], sealed):
                if records:
                    self._read(records, reading)
            keys = {t.trace_id: d.links if (d := reading.drafts.get(t.trace_id)) else () for t in found}
            with self.store.catalog.read() as db:
                wanted = reading.neighbours.add(db, keys) - asked
        return reading

    def _fits(self, trace: Known, reading: _Reading) -> bool:
        most = self.store.settings.worker.max_trace_mib
        if trace.raw_bytes > most << 20:
            reading.faults[trace.trace_id] = f"it is over {most} MiB; raise worker.max_trace_mib"
        return trace.trace_id not in reading.faults

    def _read(self, trace: RawTrace, reading: _Reading) -> None:
        most = self.store.settings.worker.max_trace_spans
        if len(trace.spans) > most and len({span.proto.span_id for span in trace.spans}) > most:
            reading.faults[trace.trace_id] = f"it has over {most} spans; raise worker.max_trace_spans"
            return
        try:
            draft = reading.drafts[trace.trace_id] = self._normalizer.read(trace)
            reading.admission.read(trace, is_run=bool(draft.runs))
        except Exception as fault:  # noqa: BLE001 - one trace must not block the others
            reading.faults[trace.trace_id] = f"it could not be read: {describe_fault(fault)}"
