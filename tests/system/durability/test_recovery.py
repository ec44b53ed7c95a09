"""A serving collector in trouble: what it answers, what it reports, and that it recovers by itself."""

import os
import shutil
import signal
import stat
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest

from collector.store import Store
from schemas.settings import Settings
from tests.support.server import BIN, Server, eventually, run
from tests.support.stored import sql
from tests.support.traffic import ingest, request, trace_id, turn, vote

pytestmark = pytest.mark.slow

SECRET, TOKEN = "the violet walrus", "send-0123456789abcdef"
HURRIED = {"FAILMINE_WORKER__SEAL_SECONDS": "0", "FAILMINE_WORKER__QUIET_SECONDS": "0"}

# Python runs this at the start of each of the server's processes.
FATAL_TRACE = f"""
import os, sys
if sys.orig_argv[-1] == "collector.worker":
    from collector.normalize.normalizer import Normalizer
    read = Normalizer.read
    Normalizer.read = lambda self, t: os.kill(os.getpid(), 9) if t.trace_id == "{trace_id("fatal")}" else read(self, t)
"""


def get(server, path):
    return httpx.get(server.http + path, trust_env=False, timeout=60)


def metrics(server):
    rows = (line.rpartition(" ") for line in get(server, "/metrics").text.splitlines() if line[0] != "#")
    return {name.removeprefix("failmine_"): float(value) for name, _, value in rows}


def settled(server):
    health = get(server, "/healthz").json()
    return health["lag_seconds"] == 0 and not health["problems"]


def test_a_trace_that_kills_the_worker_is_set_aside_and_its_neighbours_are_published(tmp_path, store, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(FATAL_TRACE)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with Server(tmp_path, env=HURRIED) as server:
        assert server.export(request(turn("a") + turn("fatal") + turn("b"))).status_code == 200
        eventually(lambda: "the worker is not running" in get(server, "/healthz").json()["problems"])
        assert get(server, "/readyz").status_code == 200  # spans are still safe to send
        eventually(lambda: len(sql(store, "FROM trajectories")) == 2 and settled(server), 280)
        found = metrics(server)
        assert (found["traces_set_aside"], found["worker_restarts_total"], found["worker_up"]) == (1, 5, 1)


def test_a_stuck_worker_a_corrupt_request_and_a_missing_file_are_reported(tmp_path, store):
    with Server(tmp_path, env=HURRIED) as server:
        (store.folder / "raw").touch()  # where the worker needs a folder
        store.inbox.append("traces", b"\xff")
        assert server.export(request(turn("a"))).status_code == 200
        eventually(lambda: get(server, "/readyz").status_code == 503)
        assert (metrics(server)["worker_stuck"], server.export(request(turn("b"))).status_code) == (1, 200)
        (store.folder / "raw").unlink()
        eventually(lambda: len(sql(store, "FROM trajectories")) == 2 and get(server, "/readyz").status_code == 200)
        lost = next(store.folder.glob("raw/*"))
        lost.unlink()
        eventually(lambda: f"{lost.name} is missing" in get(server, "/healthz").text)
        found = metrics(server)
        assert (found["requests_set_aside"], found["files_damaged"], found["problems"]) == (1, 1, 2)


def test_lag_and_the_last_sample_are_reported_as_they_are(tmp_path, store):
    with Server(tmp_path, env=HURRIED) as server:
        (worker,) = psutil.Process(server.process.pid).children()
        worker.send_signal(signal.SIGSTOP)
        assert (metrics(server)["lag_seconds"], "last_sample_timestamp_seconds" in metrics(server)) == (0, False)
        server.export(request(turn("a")))
        assert 0 < metrics(server)["lag_seconds"] < metrics(server)["lag_seconds"]
        worker.send_signal(signal.SIGCONT)
        eventually(lambda: settled(server))
        run("miner", "sample")
        assert metrics(server)["last_sample_timestamp_seconds"] > worker.create_time()


def test_a_full_disk_is_a_retryable_answer_and_then_forgotten(tmp_path):
    """On a real, small file system that only the server sees."""
    disk, private = tmp_path / "disk", [shutil.which("unshare") or "false", "--map-root-user", "--mount", "sh", "-c"]
    disk.mkdir()
    mount = f"mount -t tmpfs -o size=16m none '{disk}'"
    if subprocess.run([*private, mount], capture_output=True, check=False).returncode:
        pytest.skip("this system gives no private mounts")
    serve = f"{mount} && exec '{BIN}/collector' serve --grpc-port 0 --http-port 0 --data '{disk}/data'"
    with Server(tmp_path, *private, serve, env=HURRIED) as server:
        (worker,) = psutil.Process(server.process.pid).children()
        worker.send_signal(signal.SIGSTOP)
        assert server.export(request(turn("before", SECRET))).status_code == 200
        seen = Path(f"/proc/{server.process.pid}/root{disk}")
        with suppress(OSError):
            (seen / "filler").write_bytes(bytes(16 << 20))
        worker.send_signal(signal.SIGCONT)
        for answer in (
            server.export(request(turn("during"))),
            server.post("/v1/feedback", json={"conversation_id": "c", "rating": "negative"}),
        ):
            assert (answer.status_code, answer.headers["retry-after"]) == (503, "1")
        readiness = get(server, "/readyz")
        assert (readiness.status_code, "disk is full" in readiness.text) == (503, True)
        eventually(lambda: "the worker will try again" in server.log.read_text())

        (seen / "filler").unlink()
        assert get(server, "/readyz").status_code == 200
        assert server.export(request(turn("during"))).status_code == 200
        eventually(lambda: settled(server))
        found = metrics(server)
        assert (found['refused_requests_total{cause="unavailable"}'], found["traces_set_aside"]) == (2, 0)
        worker.send_signal(signal.SIGSTOP)
        shutil.copytree(seen / "data", tmp_path / "copy")
    with Store(Settings(data=tmp_path / "copy")) as copy:
        assert sql(copy, "SELECT count(*), sum(input_tokens) FROM trajectories") == [(2, 200)]
    assert SECRET not in server.log.read_text()


def test_the_log_holds_no_conversation_text_and_no_token(tmp_path, store):
    limited = {"FAILMINE_ACCESS__SEND_TOKEN": TOKEN, "FAILMINE_WORKER__MAX_TRACE_SPANS": "3"}
    signed, invalid = {"authorization": f"Bearer {TOKEN}"}, turn("invalid", SECRET)
    invalid[0].trace_id = SECRET.encode()
    with Server(tmp_path, env=HURRIED | limited) as server:
        for spans in (turn("a", SECRET, user=SECRET), turn("long", calls=[(SECRET, {}, SECRET)]), invalid):
            assert server.export(request(spans, service=SECRET), **signed).status_code == 200
        refused = [
            server.post(f"/v1/traces?key={TOKEN}", json={}, headers={"authorization": f"Bearer {TOKEN}!"}),
            server.post("/v1/traces", json={"resourceSpans": SECRET}, headers=signed),
            server.post("/v1/feedback", json={"trace_id": SECRET, "comment": SECRET}, headers=signed),
            server.post(f"/{SECRET}", headers=signed),
        ]
        assert [answer.status_code for answer in refused] == [401, 400, 400, 404]
        server.process.terminate()
        assert server.process.wait(60) == 0
    logged = server.log.read_text()
    assert ("spans refused" in logged, "is set aside" in logged) == (True, True)
    assert ("walrus" in logged, TOKEN in logged) == (False, False)


@pytest.mark.parametrize("shared_with", [(), ("notes.txt",)])
def test_nobody_else_can_read_a_store_in_a_folder_that_was_there_before(tmp_path, shared_with):
    folder = tmp_path / "open"
    folder.mkdir()
    folder.chmod(0o755)
    for name in shared_with:
        (folder / name).touch()
    earlier = os.umask(0o022)
    try:
        with Store(Settings(data=folder)) as store:
            ingest(store, turn("a"))
            vote(store, trace_id=trace_id("a"))
    finally:
        os.umask(earlier)
    readable = {path.name for path in folder.iterdir() if stat.S_IMODE(path.stat().st_mode) & 0o077}
    assert readable - {"locks"} == set(shared_with)
    assert stat.S_IMODE(folder.stat().st_mode) == (0o755 if shared_with else 0o700)
