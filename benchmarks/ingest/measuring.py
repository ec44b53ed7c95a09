"""What one workload costs one running backend, from the first request until all of it can be queried."""

import statistics
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import grpc
import psutil

from benchmarks.ingest.backends import Backend
from benchmarks.ingest.workloads import Workload
from tests.support.traffic import turn

EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"

_FLOOR_REST = 4  # times as long as a part took, so that the floor leaves the cores to the backend


class Cost(NamedTuple):
    spans: int
    seconds: float
    cpu_seconds: float
    times_decoding: float
    bytes_a_span: float
    peak_mib: float
    median_answer_ms: float
    slowest_answer_ms: float


def measure(backend: Backend, workload: Workload, grpc_senders: int = 0) -> Cost:
    """One sender uses HTTP. Several use gRPC, each on a connection of its own."""
    backend.wait(backend.is_working, 0.1)
    _deliver(backend, Workload(turn(uuid.uuid4().hex)), 0)  # the first request loads code
    family, disk = backend.family(), backend.disk_bytes()
    with _resident(family) as samples, _floors(workload) as floors:
        cpu = _cpu(family)
        seconds, answers = _deliver(backend, workload, grpc_senders)
        cpu = _cpu(family) - cpu
    return Cost(
        spans=workload.spans,
        seconds=seconds,
        cpu_seconds=cpu,
        times_decoding=cpu / statistics.mean(floors),
        bytes_a_span=(backend.disk_bytes() - disk) / workload.spans,
        peak_mib=max(samples) / 2**20,
        median_answer_ms=1000 * statistics.median(answers),
        slowest_answer_ms=1000 * max(answers),
    )


def _deliver(backend: Backend, workload: Workload, grpc_senders: int) -> tuple[float, list[float]]:
    def timed(send: Callable[[bytes], object], bodies: list[bytes]) -> list[float]:
        return [clock(lambda body=body: send(body)) for body in bodies]

    expected = backend.stored_spans() + workload.spans
    with ExitStack() as stack:
        own = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
        channels = (grpc.insecure_channel(f"127.0.0.1:{backend.grpc_port}", own) for _ in range(grpc_senders))
        senders = [stack.enter_context(channel).unary_unary(EXPORT) for channel in channels] or [backend.send]
        shares = [workload.bodies[n :: len(senders)] for n in range(len(senders))]
        began = time.monotonic()
        with ThreadPoolExecutor(len(senders)) as threads:
            answers = [answer for share in threads.map(timed, senders, shares) for answer in share]
    backend.settle()
    backend.wait(lambda: backend.stored_spans() == expected, 0.2)
    return time.monotonic() - began, answers


def clock(action: Callable[[], object]) -> float:
    began = time.monotonic()
    action()
    return time.monotonic() - began


def _cpu(family: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:4]) for process in family)


@contextmanager
def _floors(workload: Workload) -> Iterator[list[float]]:
    """The floor of each pass over the workload. They are spread through the block, to meet the same slow spells."""
    floors, done = [], threading.Event()

    def decode() -> None:
        while not (floors and done.is_set()):
            floors.append(0.0)
            for seconds in workload.floors():
                floors[-1] += seconds
                done.wait(_FLOOR_REST * seconds)

    with _meanwhile(decode, done):
        yield floors


@contextmanager
def _resident(family: list[psutil.Process]) -> Iterator[list[int]]:
    samples, done = [], threading.Event()

    def watch() -> None:
        while not (samples and done.wait(0.02)):
            samples.append(sum(process.memory_info().rss for process in family))

    with _meanwhile(watch, done):
        yield samples


@contextmanager
def _meanwhile(action: Callable[[], None], done: threading.Event) -> Iterator[None]:
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(action)
        try:
            yield
        finally:
            done.set()
        running.result()
