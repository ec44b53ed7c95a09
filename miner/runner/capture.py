"""The spans that one trial's agent exports. They stay in memory and never reach a store."""

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from collector.normalize.normalizer import Normalizer
from collector.otlp.codec import ExportRequest
from collector.otlp.records import Log, Span, by_trace, logs_of, spans_of
from collector.receiver.validation import Receipt, screen_logs, screen_spans
from collector.worker.seal import TRIAL_ATTRIBUTE
from schemas.errors import TooLargeError
from schemas.settings.collector import NormalizeSettings
from schemas.trajectory import Trajectory

MAX_CAPTURE_MIB = 256


class Capture:
    def __init__(self, trial_id: str) -> None:
        self._trial_id, self._bytes = trial_id, 0
        self._records: list[Span | Log] = []

    @property
    def problem(self) -> str | None:
        over = self._bytes > MAX_CAPTURE_MIB << 20
        return f"the agent exported more than {MAX_CAPTURE_MIB} MiB of spans in one trial" if over else None

    def add(self, request: ExportRequest) -> Receipt:
        self._bytes += request.ByteSize()
        if self.problem:
            raise TooLargeError(self.problem)
        records: list[Span | Log]
        if isinstance(request, ExportTraceServiceRequest):
            receipt, records = screen_spans(request), list(spans_of(request))
        else:
            receipt, records = screen_logs(request), list(logs_of(request))
        # An agent that builds its own resource has no mark. Another trial's mark is a straggler from this port's past.
        self._records += [
            r for r in records if r.emitter.resource.get(TRIAL_ATTRIBUTE, self._trial_id) == self._trial_id
        ]
        return receipt

    def trajectories(self, settings: NormalizeSettings) -> list[Trajectory]:
        normalizer = Normalizer(settings)
        drafts = [normalizer.read(trace) for trace in by_trace(self._records).values() if trace.spans]
        groups = [[draft] for draft in drafts if not draft.links] + [[draft for draft in drafts if draft.links]]
        runs = [run for group in groups if group for run in normalizer.assemble(group)]
        return sorted(runs, key=lambda run: run.started_at)
