"""A cluster's processes, and senders that retry as exporters do."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

from collector.store import Store
from schemas.settings import Settings
from tests.support.server import Server
from tests.support.stored import runs
from tests.support.traffic import ingest, request, turn

_BRISK = {"WORKER__SEAL_SECONDS": 0.2, "WORKER__QUIET_SECONDS": 0.5, "WORKER__UPKEEP_SECONDS": 2}


def node(tmp_path, role, **settings):
    """With a data folder of its own, as on another machine."""
    stated = _BRISK | {"DATA": tmp_path / f"{role}-{time.monotonic_ns()}"} | settings
    argv = ("collector", "serve", "--role", role, "--grpc-port", "0", "--http-port", "0")
    return Server(tmp_path, *argv, env={f"FAILMINE_{name}": str(value) for name, value in stated.items()})


def embedded_runs(tmp_path, *requests):
    with Store(Settings(data=tmp_path / "embedded")) as store:
        ingest(store, *requests)
        return runs(store)


class Load:
    """Sends each turn in two halves. What was acknowledged is never sent again."""

    def __init__(self, receivers):
        self.receivers, self.acknowledged, self.refused = receivers, [], []
        self._stopping = threading.Event()

    @contextmanager
    def running(self):
        with ThreadPoolExecutor() as pool:
            sending = pool.submit(self._send)
            try:
                yield self
            finally:
                self._stopping.set()
            sending.result()

    def _send(self):
        for n in count():
            spans = turn(str(n), calls=[("look", {"n": n}, "ok")], hours_ago=5)
            for half, receiver in zip((spans[:2], spans[2:]), (self.receivers[0], self.receivers[-1]), strict=True):
                self._deliver(receiver, half)
            if self._stopping.wait(0.05):
                return

    def _deliver(self, receiver, spans):
        while (status := receiver.export(request(spans)).status_code) != 200:
            assert status == 503
            self.refused.append(status)
            time.sleep(0.2)
        self.acknowledged.append(spans)
