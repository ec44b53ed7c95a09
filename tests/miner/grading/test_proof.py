import pytest

from miner.grading.proof import prove
from schemas.scenario import Scenario
from schemas.trajectory import Trajectory
from tests.support.trials import record


def turn(*steps, **fields):
    return Trajectory(id="t-s", trace_ids=["t"], service="shop", started_at=0, **record(*steps, **fields))


@pytest.mark.parametrize(
    ("fields", "source", "proof"),
    [
        ({"expected_tools": ["refund"]}, [turn("find")], "fails_source"),
        ({"expected_tools": ["refund"]}, [turn("find"), turn("refund")], "passes_source"),
        ({"expected_tools": ["find"], "rubric": "Be kind"}, [turn("find")], "judge_only"),
        ({"rubric": "Be kind"}, [turn()], "judge_only"),
        ({"expected_outcome": "success"}, [turn()], "judge_only"),
        ({"expected_outcome": "success"}, [turn(crashed=True, reply=None)], "fails_source"),
        ({"expected_state": {"refunds": 1}}, [turn()], "unscored"),
        ({"must_mention": ["x"]}, [turn(reply=None)], "unscored"),
        ({"must_mention": ["done"], "graders": [{"name": "g", "command": ["false"]}]}, [turn()], "passes_source"),
        ({}, [turn()], "unscored"),
    ],
)
def test_proof(fields, source, proof):
    proved = prove(Scenario(id="s", input="Help", **fields), source)
    assert proved.proof == proof
    assert proved.reasons or proof in ("passes_source", "judge_only")
