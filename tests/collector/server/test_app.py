"""`collector serve` as a process."""

import signal
import socket

import httpx
import psutil
import pytest

from tests.support.server import Server, eventually, lines, run
from tests.support.stored import sql
from tests.support.traffic import request, trace_id, turn

pytestmark = pytest.mark.slow

PATIENT = {"FAILMINE_WORKER__SEAL_SECONDS": "3600"}


def count(store):
    return sql(store, "SELECT count(*) FROM trajectories")[0][0]


def test_runs_and_votes_are_published_with_no_flush(tmp_path, store):
    with Server(tmp_path, env={"FAILMINE_WORKER__SEAL_SECONDS": "0", "FAILMINE_WORKER__QUIET_SECONDS": "0"}) as server:
        server.export(request(turn("a") + turn("rootless")[:-1]))
        eventually(lambda: count(store) == 2)
        server.post("/v1/feedback", json={"trace_id": trace_id("a"), "rating": "negative"})
        eventually(lambda: sql(store, "FROM trajectories WHERE user_feedback = 'negative'"))


def test_sigterm_drains(tmp_path, store):
    with Server(tmp_path, env=PATIENT) as server:
        assert server.export(request(turn("a"))).status_code == 200
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(60) == 0
    assert count(store) == 1


def test_what_was_acknowledged_before_a_kill_counts_once_after_a_restart(tmp_path, store):
    sent = request(turn("a", calls=[("look", {}, "ok")]))
    with Server(tmp_path, env=PATIENT) as server:
        assert server.export(sent).status_code == 200
    assert count(store) == 0
    with Server(tmp_path) as server:
        eventually(lambda: count(store) == 1)
        server.export(sent)
        assert [(run["total_steps"], run["input_tokens"]) for run in lines("miner", "dump")] == [(3, 200)]


def test_a_dead_worker_is_started_again(tmp_path, store):
    with Server(tmp_path) as server:
        (worker,) = psutil.Process(server.process.pid).children()
        worker.kill()
        server.export(request(turn("a")))
        eventually(lambda: count(store) == 1)
        assert "failmine_worker_restarts_total 1.0" in httpx.get(server.http + "/metrics", trust_env=False).text


def test_a_users_own_package_does_not_shadow_the_worker(tmp_path, store, monkeypatch):
    (tmp_path / "schemas.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    with Server(tmp_path) as server:
        server.export(request(turn("a")))
        eventually(lambda: count(store) == 1)


@pytest.mark.parametrize(("busy", "free"), [("--grpc-port", "--http-port"), ("--http-port", "--grpc-port")])
def test_a_busy_port_is_a_clear_error(busy, free):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        error = run("collector", "serve", busy, port, free, 0, status=2).stderr
    assert f"port {port} is in use" in error
    assert busy in error
