from itertools import islice

import pytest

from collector.admin.rebuild import interrupted, rebuild
from collector.store import Store
from miner.queue import case_queue
from schemas.case import Pick
from schemas.settings import Settings
from tests.support.server import run
from tests.support.stored import reopened, runs
from tests.support.traffic import ingest, trace_id, turn, vote


def test_a_rebuild_applies_new_settings_resumes_and_keeps_cases_and_votes(store):
    for n in range(5):
        ingest(store, turn(str(n), hours_ago=9 - n), tenant=f"t{n}")
    vote(store, conversation_id="t4")
    vote(store, trace_id=trace_id("0"))
    cases = case_queue.enqueue(store, [Pick(service="support", trajectory_id=runs(store)[0].id, reason="wrong")])
    with reopened(store, normalize={"conversation_attributes": ["tenant"]}) as better:
        assert list(islice(rebuild(better), 2)) == [(0, 5), (2, 5)]
        assert interrupted(better)
        assert [run.conversation_id for run in runs(better)] == ["t0", "t1", None, None, None]
        assert list(rebuild(better)) == [(2, 5), (4, 5), (5, 5)]
        assert not interrupted(better)
        assert [run.conversation_id for run in runs(better)] == ["t0", "t1", "t2", "t3", "t4"]
        assert [run.user_feedback for run in runs(better)] == ["negative", None, None, None, "negative"]
        assert case_queue.cases(better) == cases


@pytest.mark.slow
def test_a_rebuild_retries_what_was_set_aside(tmp_path):
    with Store(Settings(data=tmp_path / "data", worker={"max_trace_spans": 1})) as store:
        ingest(store, turn("a"))
        assert runs(store) == []
    assert "Trajectories in the store: 1." in run("collector", "rebuild").stdout
