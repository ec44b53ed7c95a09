"""The weekly loop, with each part on a machine of its own."""

import json
from datetime import UTC, datetime, timedelta

import duckdb
import httpx
import yaml

from miner import schedule
from miner.queue import case_queue
from tests.support.server import Server, eventually, lines, run
from tests.support.stored import runs
from tests.support.traffic import request, trace_id, turn
from tests.system.cluster.fleet import node


def miner(tmp_path, name):
    return Server(tmp_path, "miner", "serve", "--port", "0", env={"FAILMINE_DATA": str(tmp_path / name)})


def test_two_miners_sample_once_and_the_case_becomes_a_scenario(store, tmp_path):
    with node(tmp_path, "receiver") as receiver, node(tmp_path, "worker"):
        for name in "abc":
            receiver.export(request(turn(name, calls=[("look", {"order": "7"}, "late")], conversation=name)))
        vote = {"trace_id": trace_id("b"), "rating": "negative", "comment": "It never came."}
        assert receiver.post("/v1/feedback", json=vote).is_success
        assert len(runs(store)) == 3
        assert not schedule.run_due(store, datetime.now(UTC) - timedelta(days=8))

        with miner(tmp_path, "first") as first, miner(tmp_path, "second") as second:
            eventually(lambda: schedule.status(store).last_ran, 120)
            [case] = case_queue.cases(store)
            for server in (first, second):
                for path in ("/", f"/cases/{case.case_id}"):
                    page = httpx.get(server.page + path, trust_env=False, timeout=60, follow_redirects=True)
                    assert "It never came." in page.text
            assert (first.log.read_text() + second.log.read_text()).count("the weekly sample queued 1") == 1
            assert schedule.status(store).last_added == 1

        assert lines("miner", "sample", "--days", 7, "--json") == []
        (tmp_path / "label.json").write_text(json.dumps({"expected_tools": ["look", "refund"]}))
        run("miner", "label", case.case_id, "--file", tmp_path / "label.json")
        run("miner", "export", tmp_path / "repo")
        run("miner", "snapshot", tmp_path / "week.duckdb")
        assert "support" in run("collector", "status").stdout
    [file] = (tmp_path / "repo/support").iterdir()
    assert yaml.safe_load(file.read_text())["trace_id"] == trace_id("b")
    with duckdb.connect(str(tmp_path / "week.duckdb"), read_only=True) as snapshot:
        rated = "SELECT t.user_feedback, c.status FROM trajectories t JOIN cases c ON c.trajectory_id = t.id"
        assert snapshot.sql(rated).fetchall() == [("negative", "labelled")]
