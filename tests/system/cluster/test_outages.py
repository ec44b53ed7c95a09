"""PostgreSQL and S3 go away and come back."""

from contextlib import ExitStack, contextmanager

import httpx
import pytest
from sqlalchemy import select

from collector.receiver.receiver import Receiver
from collector.store.tables.store import traces
from collector.worker.flush import flush
from schemas.errors import UnavailableError
from tests.support.server import eventually, run
from tests.support.stored import reopened, runs
from tests.support.traffic import ingest, request, turn
from tests.system.cluster.fleet import Load, embedded_runs, node


@contextmanager
def down(server):
    server.stop()
    try:
        yield
    finally:
        server.start()


def more(load, count=20):
    wanted = len(load.acknowledged) + count
    eventually(lambda: len(load.acknowledged) >= wanted)


@pytest.mark.parametrize("name", ["postgres", "seaweed"])
def test_a_restart_under_load_loses_nothing_acknowledged(store, tmp_path, request, name):
    with ExitStack() as running:
        nodes = [running.enter_context(node(tmp_path, role)) for role in ("receiver", "receiver", "worker", "worker")]
        with Load(nodes[:2]).running() as load:
            more(load)
            eventually(lambda: runs(store))
            with down(request.getfixturevalue(name)):
                eventually(lambda: any("will try again" in worker.log.read_text() for worker in nodes[2:]))
                if name == "postgres":
                    eventually(lambda: load.refused)
                    assert httpx.get(f"{nodes[0].http}/readyz", trust_env=False, timeout=60).status_code == 503
                else:
                    more(load)
            more(load)
        assert runs(store) == embedded_runs(tmp_path, *load.acknowledged)
        assert not any("Traceback" in each.log.read_text() for each in nodes)


def test_a_trace_that_cannot_be_read_back_waits_for_s3_and_is_not_set_aside(store, seaweed):
    spans = turn("a", calls=[("look", {}, "ok")])
    ingest(store, spans[:2])
    with store.catalog.write() as db:
        db.execute(traces.update().values(dirty_at=traces.c.received_at))
    with down(seaweed), reopened(store) as fresh:
        with pytest.raises(UnavailableError, match="cannot be used now"):
            flush(fresh)
        assert "cannot be used now" in run("miner", "dump", status=2).stderr
        Receiver(store).export("traces", request(spans[2:]))
        with store.catalog.read() as db:
            assert db.execute(select(traces.c.attempts, traces.c.reason)).all() == [(0, None)]
    assert [run.llm_calls for run in runs(store)] == [2]


def test_a_command_names_the_server_that_it_cannot_reach(store, postgres):
    with down(postgres):
        assert "PostgreSQL cannot be used now" in run("collector", "status", status=2).stderr
