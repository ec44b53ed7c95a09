"""A gap in the recordings excuses what was left undone, and nothing else."""

import pytest

from miner.results.formats import as_text
from miner.results.summary import summarize
from tests.support.trials import call, graded

GAP = call("find", error="unavailable", id=9)
UNRECORDED = [{"name": "find", "args": {"id": 9}}]
REFUND = {"expected_tools": [{"name": "refund", "args": {"id": 7}}]}


@pytest.mark.parametrize(
    ("expectations", "fields"),
    [
        (REFUND, {}),
        ({**REFUND, "threshold": 0.5}, {}),
        ({"must_mention": ["refunded"], "must_match": ["R-[0-9]"]}, {}),
        ({"invariants": [{"tool": "refund", "min_calls": 1}]}, {}),
        ({"expected_outcome": "success"}, {"crashed": True}),
    ],
)
def test_what_was_left_undone_after_a_gap_is_unscored(expectations, fields):
    result = graded(expectations, GAP, unrecorded=UNRECORDED, **fields)
    assert (result.passed, result.score) == (None, None)
    assert 'nothing answers find({"id":9})' in result.unscored
    assert graded(expectations, GAP, **fields).passed is False


@pytest.mark.parametrize(
    ("expectations", "step"),
    [
        ({}, call("refund", id=8)),
        ({"match": "unordered", "ignore_tools": ["find"]}, "wipe"),
        ({"forbidden_tools": ["wipe"]}, "wipe"),
        ({"invariants": [{"tool": "wipe", "max_calls": 0, "safety": False}]}, "wipe"),
        ({"must_not_mention": ["done"]}, "look"),
        ({"expected_tools": ["refund"] * 30, "match": "unordered", "ignore_tools": ["find"]}, "wipe"),
    ],
)
def test_what_was_done_wrong_still_fails(expectations, step):
    assert graded({**REFUND, **expectations}, GAP, step, unrecorded=UNRECORDED).passed is False


def test_an_agent_that_goes_on_passes():
    assert graded(REFUND, GAP, call("refund", id=7), unrecorded=UNRECORDED).passed is True


def test_the_report_shows_what_the_tool_answered():
    simulated = [{"name": "refund", "args": {"id": 8}}]
    results = [graded(REFUND, call("refund", {"ok": True}, id=8), call("notify", error="down"), simulated=simulated)]
    text = as_text(results, summarize(results))
    assert 'in trial 1, refund({"id":8}) was simulated as {"ok":true}' in text
    assert 'in trial 1, notify({}) failed with "down"' in text
    assert "a call with no recording got a simulated success: refund." in text
