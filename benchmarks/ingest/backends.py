"""failmine, MLflow and Phoenix as real servers on loopback, each with its data in one folder."""

import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Self

import httpx
import psutil
from filelock import FileLock, Timeout

from collector.store import Store
from collector.worker.flush import flush
from schemas.settings import Settings

BIN = Path(sys.executable).parent
PATIENCE_SECONDS = 1800


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Backend:
    name, health = "", "/healthz"

    def __init__(self, folder: Path, program: Path = BIN / "collector") -> None:
        self.folder, self.program = folder, program
        self.port, self.grpc_port = _free_port(), _free_port()

    def command(self) -> tuple[list[str], dict[str, str]]:
        """Arguments and variables."""
        raise NotImplementedError

    def is_working(self) -> bool:
        """Whether all its processes have started."""
        return True

    def settle(self) -> None:
        """Make all that was sent queryable, where the server can be asked to."""

    def stored_spans(self) -> int:
        raise NotImplementedError

    def __enter__(self) -> Self:
        arguments, variables = self.command()
        self.folder.mkdir(exist_ok=True)
        self._log = self.folder.with_suffix(".log")
        headers = {"content-type": "application/x-protobuf", "x-mlflow-experiment-id": "0"}
        url = f"http://127.0.0.1:{self.port}"
        self.client = httpx.Client(base_url=url, headers=headers, timeout=PATIENCE_SECONDS, trust_env=False)
        env = {"PATH": f"{self.program.parent}{os.pathsep}{os.defpath}", "HOME": str(self.folder.parent), **variables}
        began = time.monotonic()
        with self._log.open("w") as log:
            self._process = psutil.Popen(
                [self.program, *arguments],
                env=env,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            self.wait(self._answers, 0.02)
        except BaseException:
            self.__exit__()
            raise
        self.start_seconds = time.monotonic() - began
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self.client.close()

    def family(self) -> list[psutil.Process]:
        return [self._process, *self._process.children(recursive=True)]

    def send(self, body: bytes) -> None:
        self.client.post("/v1/traces", content=body).raise_for_status()

    def wait(self, done: Callable[[], object], pause: float) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not done():
            if self._process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"{self.name} stopped or stalled:\n{self._log.read_text()[-2000:]}")
            time.sleep(pause)

    def disk_bytes(self) -> int:
        return sum(path.stat().st_size for path in self.folder.rglob("*") if path.is_file())

    def _answers(self) -> bool:
        with suppress(httpx.TransportError):
            return self.client.get(self.health).is_success
        return False


class Failmine(Backend):
    name, health = "failmine", "/readyz"
    checkout = Path(__file__).resolve().parents[2]

    def command(self) -> tuple[list[str], dict[str, str]]:
        ports = ["--http-port", str(self.port), "--grpc-port", str(self.grpc_port)]
        # Upkeep first runs after a minute, which a short run would never reach.
        variables = {"FAILMINE_DATA": str(self.folder), "FAILMINE_WORKER__UPKEEP_SECONDS": "1"}
        return ["serve", *ports], variables | {"PYTHONPATH": str(self.checkout)}

    def is_working(self) -> bool:
        """Until the worker has its lock, a flush would do the work here, where it is not measured."""
        try:
            with FileLock(self.folder / "locks" / "worker", blocking=False):
                return False
        except Timeout:
            return True

    def settle(self) -> None:
        with Store(Settings(data=self.folder)) as store:
            flush(store)

    def stored_spans(self) -> int:
        with closing(sqlite3.connect(self.folder / "catalog.sqlite", timeout=60)) as db:
            return db.execute("SELECT total(spans) FROM traces WHERE state = 'assembled'").fetchone()[0]


class OtherCheckout(Failmine):
    """Another version of failmine, whose store this one must not open."""

    def __init__(self, folder: Path, checkout: Path) -> None:
        super().__init__(folder)
        self.checkout = checkout

    def settle(self) -> None:
        subprocess.run([self.program, "flush"], env=self.command()[1], check=True, capture_output=True)


class Peer(Backend):
    def stored_spans(self) -> int:
        with closing(sqlite3.connect(self.folder / "store.db", timeout=60)) as db:
            return db.execute("SELECT count(*) FROM spans").fetchone()[0]

    def disk_bytes(self) -> int:
        """Without the write-ahead log, which does not grow with the store."""
        with closing(sqlite3.connect(self.folder / "store.db", timeout=60)) as db:
            return db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0]


class MLflow(Peer):
    name, health = "MLflow", "/health"

    def command(self) -> tuple[list[str], dict[str, str]]:
        where = ["--host", "127.0.0.1", "--port", str(self.port), "--backend-store-uri", "sqlite:///store.db"]
        return ["server", "--workers", "1", *where], {
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "DO_NOT_TRACK": "true",
            "MLFLOW_MODEL_CATALOG_URI": "",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        }


class Phoenix(Peer):
    name = "Phoenix"

    def command(self) -> tuple[list[str], dict[str, str]]:
        return ["serve"], {
            "PHOENIX_TELEMETRY_ENABLED": "false",
            "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
            "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
            "PHOENIX_HOST": "127.0.0.1",
            "PHOENIX_PORT": str(self.port),
            "PHOENIX_GRPC_PORT": str(self.grpc_port),
            "PHOENIX_WORKING_DIR": str(self.folder),
            "PHOENIX_SQL_DATABASE_URL": f"sqlite:///{self.folder / 'store.db'}",
        }
