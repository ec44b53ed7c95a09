"""`/healthz`, `/readyz` and `/metrics`."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from pydantic import BaseModel
from sqlalchemy import func, select
from starlette.requests import Request
from starlette.responses import Response

from collector.common.http.errors import CAUSES, Refusal
from collector.receiver.receiver import Receiver
from collector.store import Store, integrity, quarantine, state
from collector.store.state import LAST_SAMPLE
from collector.store.tables.store import traces
from collector.worker.progress import FAULT, stuck_since
from collector.worker.supervisor import Supervisor
from schemas.errors import FailmineError


class Health(BaseModel):
    ready: bool = False  # to accept spans
    problems: list[str] = []
    worker_up: bool
    lag_seconds: float | None = None  # how long the oldest unfinished request or trace has waited
    backlog_bytes: int | None = None
    traces_waiting: int | None = None
    traces_set_aside: int | None = None
    last_sample_at: datetime | None = None
    worker_stuck: bool | None = None
    requests_set_aside: int | None = None
    files_damaged: int | None = None


class Monitor:
    def __init__(self, store: Store, receiver: Receiver, supervisor: Supervisor | None) -> None:
        self._store, self._receiver, self._supervisor = store, receiver, supervisor
        self._refusals = Counter(dict.fromkeys(CAUSES, 0))

    def refused(self, refusal: Refusal) -> None:
        self._refusals[refusal.cause] += 1

    def health(self) -> Health:
        health = Health(worker_up=bool(self._supervisor and self._supervisor.alive))
        if self._supervisor and not health.worker_up:
            health.problems.append("the worker is not running")
        try:
            self._receiver.probe()
            health.ready = True
        except FailmineError as fault:
            health.problems.append(str(fault))
        try:
            self._measure(health)
        except FailmineError as fault:
            health.problems.append(str(fault))
        return health

    def _measure(self, health: Health) -> None:
        health.backlog_bytes, unsealed = self._store.inbox.backlog_bytes(), self._store.inbox.oldest()
        with self._store.catalog.read() as db:
            dirty = select(func.count(), func.min(traces.c.dirty_at)).where(traces.c.dirty_at.is_not(None))
            health.traces_waiting, unassembled = db.execute(dirty).one()
            health.traces_set_aside = db.scalar(select(func.count(traces.c.reason)).where(traces.c.reason.is_not(None)))
            marked, held, damaged = state.read_all(db), quarantine.summary(db), integrity.recorded(db)
        now = datetime.now(UTC)
        health.lag_seconds = (now - min(unsealed or now, unassembled or now)).total_seconds()
        health.last_sample_at = datetime.fromisoformat(marked[LAST_SAMPLE]) if LAST_SAMPLE in marked else None
        if fault := marked.get(FAULT):
            health.problems.append(f"the worker keeps failing: {fault}")
        since = stuck_since(marked, unsealed, unassembled, self._store.settings.worker)
        health.worker_stuck, health.requests_set_aside = bool(since), held.entries if held else 0
        health.files_damaged = len(damaged)
        if since:
            health.problems.append(f"the worker has been stuck since {since:%Y-%m-%d %H:%M:%S} UTC")
        if held:
            health.problems.append(str(held))
        if damaged:
            health.problems.append(integrity.describe(damaged))

    def live(self, _request: Request) -> Response:
        """Always 200: restarting the process would cure none of the problems that it lists."""
        return Response(self.health().model_dump_json(), media_type="application/json")

    def ready(self, _request: Request) -> Response:
        """A cluster's receiver stays ready whatever its workers do, as it can still keep what it is sent."""
        health = self.health()
        well = health.ready and not (self._supervisor and health.worker_stuck)
        return Response(health.model_dump_json(), 200 if well else 503, media_type="application/json")

    def metrics(self, _request: Request) -> Response:
        return Response(generate_latest(self), media_type=CONTENT_TYPE_LATEST)

    def collect(self) -> Iterator[Metric]:
        health = self.health()
        gauges = (
            ("ready", "1 if spans can be accepted.", health.ready),
            ("problems", "How many problems /healthz lists.", len(health.problems)),
            ("worker_up", "1 if the worker is running.", health.worker_up if self._supervisor else None),
            ("lag_seconds", "How long the oldest unfinished request or trace has waited.", health.lag_seconds),
            ("backlog_bytes", "The size of the inbox.", health.backlog_bytes),
            ("traces_waiting", "Traces sealed and not yet assembled.", health.traces_waiting),
            ("traces_set_aside", "Traces that could not be assembled.", health.traces_set_aside),
            ("requests_set_aside", "Requests, or parts of them, that could not be stored.", health.requests_set_aside),
            ("files_damaged", "Files that are missing, changed or unreadable.", health.files_damaged),
            ("worker_stuck", "1 if work is due and the worker keeps failing or does nothing.", health.worker_stuck),
            (
                "last_sample_timestamp_seconds",
                "When the queue was last sampled.",
                health.last_sample_at.timestamp() if health.last_sample_at else None,
            ),
        )
        for name, meaning, value in gauges:
            if value is not None:
                yield GaugeMetricFamily(f"failmine_{name}", meaning, value=value)
        yield _by("kind", "accepted", "Spans, log records and votes acknowledged.", self._receiver.accepted)
        yield _by("cause", "refused_requests", "Requests refused whole.", self._refusals)
        yield CounterMetricFamily("failmine_rejected_spans", "Invalid spans refused.", value=self._receiver.rejected)
        restarts = self._supervisor.restarts if self._supervisor else 0
        yield CounterMetricFamily("failmine_worker_restarts", "Times the worker was started again.", value=restarts)


def _by(label: str, name: str, meaning: str, counts: Counter[str]) -> Metric:
    family = CounterMetricFamily(f"failmine_{name}", meaning, labels=[label])
    for key, count in counts.items():
        family.add_metric([key], count)
    return family
