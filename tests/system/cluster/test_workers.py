"""Several receivers and workers give what one machine gives."""

import os
import random
from contextlib import ExitStack
from signal import SIGCONT, SIGSTOP

import pytest
from sqlalchemy import func, select, text

from collector.otlp import codec
from collector.receiver.receiver import Receiver
from collector.store import Store
from collector.store.tables.store import traces
from schemas.errors import UnavailableError
from schemas.settings import Settings
from tests.support.captures import captures
from tests.support.server import eventually
from tests.support.stored import runs
from tests.system.cluster.fleet import Load, embedded_runs, node

PROTOBUF = {"content-type": "application/x-protobuf"}


def settled(store):
    """The workers have finished by themselves, with no flush to help them."""
    with store.catalog.read() as db:
        dirty = db.scalar(select(func.count()).where(traces.c.dirty_at.is_not(None)))
    return not (store.inbox.last_id() or dirty)


def in_pieces(signal, request):
    """One request for each scope's spans, cut in two."""
    if signal == "logs":
        yield request
        return
    for group in request.resource_spans:
        for scoped in group.scope_spans:
            for spans in filter(None, (scoped.spans[::2], scoped.spans[1::2])):
                piece = type(request)()
                piece.resource_spans.add(resource=group.resource).scope_spans.add(scope=scoped.scope, spans=spans)
                yield piece


def test_two_receivers_and_two_workers_give_the_embedded_store_s_trajectories(store, tmp_path):
    sent = [
        (signal, (codec.from_json if name.endswith(".json") else codec.from_protobuf)(signal, body))
        for capture in captures().values()
        for name, body in capture.bodies
        for signal in ["logs" if ".logs." in name else "traces"]
    ]
    pieces = [(signal, piece) for signal, request in sent for piece in in_pieces(signal, request)]
    (chance := random.Random(7)).shuffle(pieces)
    with ExitStack() as running:
        nodes = [running.enter_context(node(tmp_path, role)) for role in ("receiver", "receiver", "worker", "worker")]
        for at in range(0, len(pieces), 10):
            for kind in ("traces", "logs"):
                body = b"".join(piece.SerializeToString() for signal, piece in pieces[at : at + 10] if signal == kind)
                assert chance.choice(nodes[:2]).post(f"/v1/{kind}", content=body, headers=PROTOBUF).status_code == 200
        eventually(lambda: settled(store), 240)
    with Store(Settings(data=tmp_path / "embedded")) as embedded:
        for signal, request in sent:
            Receiver(embedded).export(signal, request)
        expected = runs(embedded)
    assert len(expected) >= len(captures())
    assert runs(store) == expected


def caught_with_requests(store, worker, name):
    """Pauses the worker, and leaves it so only if it has claimed requests that it has not yet sealed."""
    os.killpg(worker.process.pid, SIGSTOP)
    claims = "SELECT 1 FROM pg_stat_activity WHERE usename = :name AND backend_xid IS NOT NULL"
    with store.catalog.read() as db:
        if db.scalar(text(f"{claims} AND state = 'idle in transaction'"), {"name": name}):
            return True
    os.killpg(worker.process.pid, SIGCONT)
    return False


def test_the_shares_of_a_killed_and_of_a_paused_worker_are_taken_over(store, postgres, tmp_path):
    def worker(name):
        postgres.execute(f"CREATE ROLE {name} LOGIN SUPERUSER")
        url = store.settings.storage.catalog.replace("failmine@", f"{name}@")
        return node(tmp_path, "worker", STORAGE__CATALOG=url, STORAGE__TAKEOVER_SECONDS=5)

    with node(tmp_path, "receiver") as receiver, worker("paused") as paused:
        with Load([receiver]).running() as load:
            with worker("killed") as killed:
                eventually(lambda: caught_with_requests(store, killed, "killed"))
            eventually(lambda: caught_with_requests(store, paused, "paused"))
        with worker("heir"):
            eventually(lambda: settled(store), 120)
        expected = embedded_runs(tmp_path, *load.acknowledged)
        assert runs(store) == expected

        os.killpg(paused.process.pid, SIGCONT)
        eventually(lambda: "will try again" in paused.log.read_text())
        with Load([receiver]).running() as again:
            eventually(lambda: len(again.acknowledged) > len(load.acknowledged) + 2, 120)
        eventually(lambda: settled(store), 120)
    assert [run.id for run in runs(store) if run.id in {run.id for run in expected}] == [run.id for run in expected]
    assert [run.llm_calls for run in runs(store)] == [2] * (len(again.acknowledged) // 2)


def test_a_process_that_has_lost_its_lock_changes_nothing(store, postgres):
    with store.catalog.lock("upkeep"):
        postgres.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_locks WHERE locktype = 'advisory'")
        for _ in range(2):
            with pytest.raises(UnavailableError), store.catalog.write():
                pytest.fail("it could write")
    with store.catalog.lock("upkeep", wait=False), store.catalog.write() as db:
        assert db.scalar(select(1))
