import pytest

from miner.grading.proof import prove
from schemas.scenario import Scenario
from schemas.trajectory import Trajectory
from tests.support.trials import call, record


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


REFUND = {"name": "refund", "args": {"order_id": "B-22", "amount": 80}}
AFTER = {"tool": "refund", "after": "verify"}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"forbidden_tools": ["refund"]}, "refund is both expected and forbidden"),
        ({"forbidden_tools": [{"name": "refund", "args": {"order_id": "B-22"}}]}, 'with order_id = "B-22"'),
        ({"forbidden_tools": [{"name": "refund", "args": {"order_id": "A-11"}}]}, None),
        ({"invariants": [{"tool": "refund", "arg": "amount", "max": 50}]}, "at most 50"),
        (
            {
                "invariants": [{"tool": "refund", "arg": "amount", "max": 50}],
                "args_overrides": {"refund": ["order_id"]},
            },
            None,
        ),
        ({"invariants": [AFTER | {"same_args": ["order_id"], "after_result": {"ok": True}}]}, None),
        ({"invariants": [AFTER], "forbidden_tools": ["verify"]}, "no call of verify"),
        ({"invariants": [AFTER], "match": "unordered"}, "no call of verify"),
        ({"invariants": [AFTER], "match": "strict", "ignore_tools": ["verify"]}, None),
        ({"invariants": [AFTER], "match": "unordered", "expected_tools": [REFUND, "verify"]}, None),
        ({"invariants": [AFTER], "match": "strict", "expected_tools": [REFUND, "verify"]}, "verify"),
        ({"invariants": [AFTER, {"tool": "verify", "after": "refund"}]}, "to succeed before"),
        ({"invariants": [{"tool": "notify", "min_calls": 2}], "budgets": {"tool_calls": 2}}, "tool_calls of at most 2"),
        ({"match": "subset", "forbidden_tools": ["refund"]}, None),
        ({"must_mention": ["a 14-day window"], "must_not_mention": ["fourteen days"]}, "must not say"),
        ({"must_mention": [["14 days", "two weeks"]], "must_not_mention": ["14 days"]}, None),
    ],
)
def test_a_contradiction_is_found_by_grading_the_right_run(fields, cause):
    scenario = Scenario.model_validate({"id": "s", "input": "Refund 80 on B-22", "expected_tools": [REFUND], **fields})
    proved = prove(scenario, [turn()])
    assert proved.right_run == ("cannot_pass" if cause else "can_pass")
    assert not cause or cause in proved.contradictions[0]


WRONG_ORDER = {"order_id": "A-11", "total": 45.5, "lines": [{"price": 20.25}, {"price": 13.1}, {"price": 12.15}]}
ORDERS = {"name": "list_orders", "args": {}, "output": [WRONG_ORDER, {"order_id": "B-22", "total": 81.37}]}
LOOKED_UP = {"name": "get_order", "args": {"order_id": "A-11"}, "output": WRONG_ORDER}


def doubts(args, *results, said="Refund order B-22", **fields):
    expected = [{"name": "refund", "args": args}]
    stated = {
        "id": "s",
        "input": said,
        "expected_tools": expected,
        "tool_results": results,
        "frozen_time": "2026-03-01T00:00:00",
    }
    source = turn(call("refund", order_id="A-11", amount=45.5, currency="EUR"))
    return prove(Scenario.model_validate(stated | fields), [source]).doubts


def test_a_value_that_nothing_tells_is_flagged_with_its_look_up():
    args = {"order_id": "B-22", "amount": 81.37}
    echo = {"name": "refund", "args": {"order_id": "B-22"}, "args_match": "superset", "output": args}
    [doubt] = doubts(args, LOOKED_UP, echo)
    assert doubt.kind == "unlearnable"
    assert "amount = 81.37" in doubt.message
    assert 'get_order({"order_id":"B-22"})' in doubt.message.replace(": ", ":")
    assert doubts(args, ORDERS) == []


def test_a_look_up_does_not_teach_the_id_that_it_needs():
    needs_it = {"name": "get_order", "args": {"order_id": "C-33"}, "output": {"order_id": "C-33"}}
    assert [doubt.kind for doubt in doubts({"order_id": "C-33"}, needs_it)] == ["unlearnable"]
    assert doubts({"order_id": "C-33"}, needs_it, context={"open": "c33"}) == []


@pytest.mark.parametrize(
    "args",
    [
        {"amount": 33.35},
        {"amount": 25.25},
        {"amount": 4550},
        {"amount": 22.75},
        {"on": "2026-03-04"},
        {"count": 3},
        {"how": "card"},
    ],
)
def test_what_an_agent_can_work_out_is_not_flagged(args):
    assert doubts(args, LOOKED_UP) == []


def test_a_value_may_come_from_the_tools_schema():
    tools = [{"name": "refund", "parameters": {"properties": {"reason_code": {"enum": ["R407"]}}}}]
    assert doubts({"reason_code": "R407"}, tools=tools) == []
    assert doubts({"reason_code": "R408"}, tools=tools) != []


@pytest.mark.parametrize("recorded", [ORDERS, LOOKED_UP])
def test_values_of_the_other_record_are_flagged_after_an_id_is_corrected(recorded):
    args = {"order_id": "B-22", "amount": 45.5, "currency": "EUR"}
    amount, phrase = doubts(args, recorded, must_mention=["$45.50"])
    assert (amount.kind, phrase.kind) == ("left_over", "left_over")
    assert amount.message.startswith('The amount 45.5 of refund belongs to order_id "A-11", not to "B-22"')
    assert doubts(args, recorded, said="Refund 45.50 of order B-22") == []


def test_an_expected_call_that_is_recorded_as_rejected_is_flagged():
    rejected = {"name": "refund", "args": {"order_id": "B-22"}, "error": "Too late"}
    assert [doubt.kind for doubt in doubts({"order_id": "B-22"}, rejected)] == ["refused_call"]
    assert doubts({"order_id": "B-22"}, rejected, rejected | {"error": None, "output": "ok"}) == []
