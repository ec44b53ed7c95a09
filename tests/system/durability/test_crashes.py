"""Each test kills one piece of work at every step, and checks the store at once and after the work is done again."""

import json
import os
from contextlib import chdir
from pathlib import Path

import duckdb
import grpc
import httpx
import pytest

from collector.admin.backups import back_up
from collector.admin.erase import ErasureTarget, erase, plan
from collector.maintenance import compaction
from collector.maintenance.gc import collect
from collector.receiver.receiver import Receiver
from collector.server.app import serve_collector
from collector.store import Store, files, tombstones
from collector.worker.flush import flush
from miner.queue import case_queue
from schemas.settings import Settings
from tests.support.cases import label, pick
from tests.support.stored import files_with, sql
from tests.support.traffic import ingest, request, trace_id, turn, vote
from tests.system.durability.crashing import command, crashes

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name == "nt", reason="it forks")]

SECRET = "the violet walrus"
RUNS = "SELECT user_message, total_steps, input_tokens, user_feedback FROM trajectories ORDER BY ALL"


def said(name, **options):
    return turn(name, name, calls=[("look", {}, "found")], **options)


def whole(name, rating=None):
    return name, 3, 200, rating


def opened(folder):
    return Store(Settings(data=folder / "data"))


def published(folder):
    """What a reader sees before anything has recovered."""
    with duckdb.connect(str(folder / "data" / "failmine.duckdb"), read_only=True) as connection:
        return connection.execute(RUNS).fetchall()


def again(folder, *argv):
    with chdir(folder):
        command(*argv)


def assert_tidy(store):
    """Whatever the crash left is collected, and all that the catalog lists is there."""
    collect(store, at_once=True)
    with store.catalog.read() as db:
        assert store.files.listing().keys() == set(files.live(db))
    assert not list(store.folder.glob("spill-*"))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


def send(folder, bodies):
    """Serve, send spans over each transport and then a vote, and note each acknowledgement."""
    settings = Settings(data=folder / "data", receiver={"role": "receiver", "grpc_port": 0, "http_port": 0})
    with (
        Store(settings) as store,
        serve_collector(store) as at,
        httpx.Client(base_url=at.http, trust_env=False, verify=False, timeout=60) as http,
        grpc.insecure_channel(at.grpc.removeprefix("http://"), [("grpc.enable_http_proxy", 0)]) as channel,
        (folder / "acknowledged").open("wb", buffering=0) as noted,
    ):
        http.post(
            "/v1/traces", content=bodies[0], headers={"content-type": "application/x-protobuf"}
        ).raise_for_status()
        noted.write(b"1")
        channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")(bodies[1], timeout=60)
        noted.write(b"2")
        http.post("/v1/feedback", json={"trace_id": trace_id("a"), "rating": "negative"}).raise_for_status()
        noted.write(b"3")


def test_receive(folder):
    opened(folder).close()
    sent, counts = [said("a"), said("b")], []
    states = [[], [whole("a")], [whole("a"), whole("b")], [whole("a", "negative"), whole("b")]]
    for _ in crashes(folder, send, Path(), [request(spans).SerializeToString() for spans in sent]):
        counts.append(len((folder / "acknowledged").read_bytes()))
        with opened(folder) as store:
            flush(store)
            assert sql(store, RUNS) == states[counts[-1]]
            ingest(store, *sent)
            assert sql(store, RUNS) == states[max(2, counts[-1])]
    assert counts == [0, 1, 2, 3]


def test_the_first_start(folder):
    for _ in crashes(folder, command, "collector", "flush"):
        with opened(folder) as store:
            ingest(store, said("a"))
            assert sql(store, RUNS) == [whole("a")]


def test_seal_assemble_and_publish(folder):
    late, kept = said("late"), said("kept")
    with opened(folder) as store:
        ingest(store, late[:1], kept)
        vote(store, id="changed", trace_id=trace_id("kept"), rating="positive")
        before, receiver = sql(store, RUNS), Receiver(store)
        for spans in (late[1:], said("new"), said("rootless")[:-1], kept):
            receiver.export("traces", request(spans))
        stated = {"source": "api", "label": "negative", "received_at": "2100-01-01T00:00:00Z"}
        votes = [{"id": "changed", "trace_id": trace_id("kept")}, {"id": "early", "response_id": "resp-new"}]
        store.inbox.append("feedback", json.dumps([each | stated for each in votes]).encode())
    after = [whole("kept", "negative"), whole("late"), whole("new", "negative"), whole("rootless")]
    for _ in crashes(folder, command, "collector", "flush"):
        assert published(folder) in (before, after)
        with opened(folder) as store:
            flush(store)
            assert_tidy(store)
            assert sql(store, RUNS) == after
            assert sql(store, "SELECT count(*) FROM feedback") == [(2,)]


def compact_in_pairs():
    compaction.FAN_IN = 2
    command("collector", "upkeep", "--config", "../upkeep.toml")


def test_compact_and_expire(folder, monkeypatch):
    (folder.parent / "upkeep.toml").write_text("worker.grace_minutes = 0\nretention.trajectory_days = 7")
    split = said("split")
    with opened(folder) as store:
        ingest(store, split[:1], said("old", hours_ago=1000))
        ingest(store, split[1:2], said("kept"))
        before = sql(store, RUNS)
    monkeypatch.setattr(compaction, "FAN_IN", 2)
    for _ in crashes(folder, compact_in_pairs):
        assert published(folder) in (before, [row for row in before if row[0] != "old"])
        again(folder, "collector", "upkeep", "--config", "../upkeep.toml")
        with opened(folder) as store:
            assert_tidy(store)
            assert len(store.files.listing()) == 2
            ingest(store, split[2:])  # which needs the raw spans that were moved
            assert sql(store, RUNS) == [whole("kept"), whole("split")]


def with_a_subject(store):
    ingest(store, said(SECRET, user="u1"), said("kept"))
    vote(store, trace_id=trace_id(SECRET), comment=SECRET)
    case_queue.enqueue(store, [pick(store, SECRET)])


def test_erase(folder):
    with opened(folder) as store:
        with_a_subject(store)
    untouched = 0
    for _ in crashes(folder, command, "collector", "erase", "--user", "u1", "--yes"):
        with opened(folder) as store:
            flush(store)
            if sql(store, RUNS) == [whole("kept"), whole(SECRET, "negative")]:
                untouched += 1
                # Once its tombstones are laid, an erasure finishes by itself.
                with store.catalog.read() as db:
                    assert tombstones.read_all(db) == {}
                continue
            assert (sql(store, RUNS), case_queue.cases(store)) == ([whole("kept")], [])
            assert files_with(store.folder, SECRET) == []
    assert untouched


def test_export(folder):
    with opened(folder) as store:
        ingest(store, said("a"), said("b"))
        for case in case_queue.enqueue(store, [pick(store, "a"), pick(store, "b")]):
            label(store, case)
    argv, results = ("miner", "export", "scenarios"), []

    def exported(folder):
        found = (path for path in (folder / "scenarios").rglob("*") if path.is_file() and path.name[0] != ".")
        return {path.relative_to(folder): path.read_text() for path in found}

    for _ in crashes(folder, command, *argv):
        left = exported(folder)
        again(folder, *argv)
        results.append(exported(folder))
        assert left.items() <= results[-1].items()  # no file was ever half written
        assert not list((folder / "scenarios").rglob(".*"))
        with opened(folder) as store:
            assert all(case.exported_at for case in case_queue.cases(store))
    assert len(results[0]) == 3
    assert all(result == results[0] for result in results)


def test_sample(folder):
    with opened(folder) as store:
        ingest(store, said("a"))
        vote(store, trace_id=trace_id("a"))
    for _ in crashes(folder, command, "miner", "sample"):
        again(folder, "miner", "sample")
        with opened(folder) as store:
            assert sql(store, "SELECT trace_id FROM cases") == [(trace_id("a"),)]


def test_restore(folder):
    backup = folder.with_name("backup.tar")
    with opened(folder) as store:
        ingest(store, said(SECRET, user="u1"), said("kept"))
        back_up(store, backup)
        erase(store, plan(store, ErasureTarget(user="u1")))
        ingest(store, said("newer"))
    for _ in crashes(folder, command, "collector", "restore", str(backup), "--yes"):
        with opened(folder) as store:
            flush(store)
            assert sql(store, RUNS) in ([whole("kept"), whole("newer")], [whole("kept")])
            assert_tidy(store)
            assert files_with(store.folder, SECRET) == []
