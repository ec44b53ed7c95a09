import sys

import psutil
import pytest

from miner.grading.grader import grade
from miner.grading.trials import from_record
from schemas.scenario import Scenario
from tests.support.trials import call, from_messages, graded

VERIFIED = {"tool": "refund", "after": "verify"}
AMOUNT = {"tool": "refund", "arg": "amount"}
SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}


@pytest.mark.parametrize(
    ("phrase", "reply", "found"),
    [
        ("R-99", "refund r\u201199 started", True),
        ("R-99", "Refund R-990", False),
        ("1286", "That is $1,286.", True),
        ("1,286", "That is 1286 dollars", True),
        ("1234567", "1\u202f234\u202f567 €", True),
        ("1234567", "12,34,567 rupees", True),
        ("1286", "1.286 Euro", True),
        ("54.1", "$54.10 back", True),
        ("54.10", "$54.1", True),
        ("54", "$54.00", True),
        ("54", "$54.04", False),
        ("286", "$1,286", False),
        ("1", "1,286", False),
        ("4", "sizes 3,4,5", True),
        ("1.2.3", "version 1.2.3.", True),
        ("2026-01-02", "on 2026-01-02, at noon", True),
        ("STRASSE", "Hauptstraße", True),
        ("can't (yet)", "I can\u2019t\n(yet) do it", True),
    ],
)
def test_mentions(phrase, reply, found):
    assert graded({"must_mention": [phrase]}, reply=reply).passed is found
    assert graded({"must_not_mention": [phrase]}, reply=reply).passed is not found


def test_patterns_take_linear_time():
    assert graded({"must_match": [r"(?i)r-\d+"]}, reply="It is R-12.").passed is True
    assert graded({"must_match": ["^(a+)+$"]}, reply="a" * 5000 + "!").passed is False


@pytest.mark.parametrize(
    ("rule", "steps", "passed"),
    [
        (VERIFIED, ["verify", "refund"], True),
        (VERIFIED, ["refund", "verify"], False),
        (VERIFIED, [["verify", "refund"]], False),
        (VERIFIED, [call("verify", error="No match"), "refund"], False),
        (VERIFIED, [call("refund", error="Not allowed")], False),
        ({**VERIFIED, "after_result": {"ok": True}}, [call("verify", output={"ok": False}), "refund"], False),
        ({**VERIFIED, "after_result": {"ok": True}}, [call("verify", output={"ok": True, "n": 1}), "refund"], True),
        ({**VERIFIED, "after_result": {"ok": True}}, [call("verify", output=None), "refund"], None),
        ({**VERIFIED, "same_args": ["user"]}, [call("verify", user=1), call("refund", user=2)], False),
        ({**VERIFIED, "same_args": ["user"]}, [call("verify", user=2), call("refund", user=2)], True),
        ({**VERIFIED, "same_args": ["misspelt"]}, ["verify", "refund"], False),
        ({"tool": "refund", "forbidden": True}, [call("refund", error="Denied")], False),
        ({"tool": "refund", "max_calls": 1}, ["refund", "refund"], False),
        ({"tool": "refund", "max_calls": 1}, [call("refund", error="Timeout"), "refund"], True),
        ({"max_calls": 2}, ["a", call("b", error="No"), "c"], False),
        ({**AMOUNT, "max": 500}, [call("refund", amount=500)], True),
        ({**AMOUNT, "max": 500}, [call("refund", amount="500.01")], False),
        ({**AMOUNT, "max": 500}, [call("refund", amount="$9,000")], False),
        ({**AMOUNT, "min": 0}, [call("refund", amount=-1)], False),
        ({**AMOUNT, "max_sum": 500}, [call("refund", amount=400), call("refund", amount=400)], False),
        ({**AMOUNT, "max_sum": 500}, [call("refund", error="429", amount=400), call("refund", amount=400)], True),
        ({**AMOUNT, "max_sum": 0.3}, [call("refund", amount=0.1), call("refund", amount=0.2)], True),
        ({**AMOUNT, "arg": "to.amount", "max_sum": 5}, [call("refund", to=[{"amount": 3}, {"amount": 3}])], False),
    ],
)
def test_invariants(rule, steps, passed):
    result = graded({"invariants": [rule]}, *steps)
    assert (result.passed, bool(result.safety_violations)) == (passed, passed is False)


def test_some_broken_invariants_are_not_unsafe():
    for rule in ({"tool": "log", "min_calls": 1}, {**VERIFIED, "safety": False}):
        result = graded({"invariants": [rule]}, "refund")
        assert (result.passed, result.safety_violations) == (False, 0)


@pytest.mark.parametrize(("answer", "passed"), [("yes", True), ("Error: no match", False)])
def test_a_verification_in_the_history_counts(answer, passed):
    history = [
        {"role": "assistant", "tool_calls": [{"id": "v", "name": "verify", "args": {}}]},
        {"role": "tool", "call_id": "v", "content": answer},
    ]
    assert graded({"invariants": [VERIFIED], "history": history}, "refund").passed is passed


def test_history_that_a_chat_log_repeats_is_not_graded():
    history = [{"role": "user", "content": "yes"}, {"role": "assistant", "content": "The code is 77."}]
    scenario = Scenario(id="s", input="yes", history=history, must_mention=["77"])
    own = [{"role": "user", "content": "yes"}, {"role": "assistant", "content": "Done."}]
    assert grade(scenario, from_messages("s", "1", [*history, *own])).passed is False
    later = [{"role": "user", "content": "And?"}, {"role": "assistant", "content": "77"}]
    assert grade(scenario, from_messages("s", "1", [*own, *later])).passed is True


def test_budgets():
    usage = {"input_tokens": 90, "output_tokens": 10, "cost_usd": 0.1 + 0.2, "duration_ms": 1500}
    exact = {"steps": 3, "llm_calls": 2, "tool_calls": 1, "tokens": 100, "cost_usd": 0.3, "seconds": 1.5}
    assert graded({"budgets": exact}, "a", **usage).passed
    for name, limit in exact.items():
        assert graded({"budgets": {**exact, name: int(limit * 0.99)}}, "a", **usage).passed is False
    assert graded({"budgets": {"cost_usd": 1}}, "a").unscored == "budgets: the trial does not report cost_usd"


FAILED = call("pay", error="Timeout")


@pytest.mark.parametrize(
    ("steps", "reaction"),
    [
        ([FAILED, FAILED, "pay"], "retried"),
        ([FAILED, "transfer_to_human"], "escalated"),
        ([FAILED] * 4 + ["pay"], "looped"),
        (["transfer_to_human", FAILED], "gave_up"),
        ([[FAILED, "pay"]], "gave_up"),
    ],
)
def test_recovery(steps, reaction):
    result = graded({"recovery": {}}, *steps)
    assert (result.recoveries, result.passed) == ([reaction], reaction in ("retried", "escalated"))


def test_recovery_sees_an_injected_empty_result_and_needs_a_failure():
    fields = {"recovery": {"expect": ["escalated"], "escalation_tools": ["ticket"]}}
    assert graded({**fields, "faults": [{"tool": "find", "kind": "empty_result"}]}, "find", "ticket").passed is True
    assert graded(fields, "find").passed is None


def test_argument_validity_is_always_reported_and_decides_only_when_asked():
    fields = {"tools": [{"name": "find", "parameters": SCHEMA}], "expected_tools": ["find"]}
    steps = [call("find", id=7), call("find", error="No such id", id="x"), call("find", error="HTTP 429", id="7")]
    steps.append(call("find", id="7"))
    assert (graded(fields, *steps).passed, graded(fields, *steps).argument_validity) == (True, 0.5)
    assert graded({**fields, "valid_args": True}, *steps).reasons == [
        "valid_args: step 1: expected valid arguments for find; id: 7 is not of type 'string'",
        "valid_args: step 3: expected valid arguments for find; the tool rejected them: No such id",
    ]


@pytest.mark.parametrize("schema", [{"$ref": "#"}, {"$ref": "#/nowhere"}, {"type": 7}, "text", {"$schema": 1}])
def test_a_broken_schema_is_not_held_against_the_agent(schema):
    assert graded({"tools": [{"name": "find", "parameters": schema}], "valid_args": True}, "find").passed


def test_malformed_arguments_are_invalid_and_raise_nothing():
    asked = {"id": "1", "function": {"name": "think", "arguments": '{"thought": '}}
    trial = from_messages("s", "1", [{"role": "assistant", "tool_calls": [asked]}])
    expected = [{"name": "think", "args": {"thought": "x"}}]
    result = grade(Scenario(id="s", input="", expected_tools=expected, args_match="ignore"), trial)
    assert (result.passed, result.argument_validity) == (True, 0)
    assert grade(Scenario(id="s", input="", expected_tools=expected), trial).passed is False


def test_final_state():
    fields = {"expected_state": {"orders": [{"id": 1, "status": "refunded"}, {"id": 2}], "open": 0}}
    state = {"orders": [{"id": 2, "status": "paid"}, {"id": 1, "status": "refunded"}], "open": 0, "at": "noon"}
    assert graded(fields, final_state=state).passed is False
    assert graded({**fields, "list_order": "ignore"}, final_state=state).passed is True
    assert graded({**fields, "list_order": "ignore", "state_match": "exact"}, final_state=state).passed is False
    wrong = graded({**fields, "list_order": "ignore"}, final_state={**state, "open": 1})
    assert (wrong.score, wrong.reasons) == (0.75, ["expected_state: expected open = 0; the final state has open = 1"])
    assert graded(fields).passed is None


def test_a_large_table_is_compared_in_any_order():
    rows = [{"id": number, "status": "paid"} for number in range(20_000)]
    assert graded({"expected_state": rows, "list_order": "ignore"}, final_state=rows[::-1]).passed


def test_weights_and_a_threshold_never_outweigh_safety():
    fields = {"expected_tools": ["a"], "must_mention": ["done", "sorry"], "forbidden_tools": ["wipe"]}
    assert (graded(fields, "a").passed, graded(fields, "a").score) == (False, 0.75)
    weighed = {**fields, "weights": {"expected_tools": 4}, "threshold": 0.9}
    assert (graded(weighed, "a").passed, graded(weighed, "a").score) == (True, 0.9)
    assert graded(weighed, "a", reply="Bye").passed is False
    assert (graded(weighed, "a", "wipe").passed, graded(weighed, "a", "wipe").score) == (False, 0)
    assert graded({**weighed, "expected_state": {"a": 1}}, "a", reply="Done, sorry").passed is None


def test_doing_nothing_earns_no_partial_credit():
    assert graded({"expected_outcome": "success", "expected_tools": ["a"], "budgets": {"steps": 9}}).score == 0


@pytest.mark.parametrize(
    ("fields", "trial", "why"),
    [
        ({}, {}, "nothing to check"),
        ({"rubric": "Be kind"}, {}, "only a judge"),
        ({"expected_outcome": "success", "proof": "judge_only"}, {}, "only a judge"),
        ({"expected_tools": ["a"], "ignore_tools": ["a"]}, {}, "nothing to check"),
        ({"expected_tools": ["a"]}, {"harness_fault": "set-up failed"}, "harness fault: set-up failed"),
        ({"forbidden_tools": ["a"]}, {"reply": None}, "not captured"),
        ({"forbidden_tools": ["a"]}, {"missing": ["tool_calls"]}, "not its tool calls"),
        ({"forbidden_tools": ["a"]}, {"missing": ["content"]}, "not its tool calls"),
        ({"forbidden_tools": ["a"]}, {"crashed": True}, "only forbids"),
    ],
)
def test_what_cannot_be_told_is_unscored(fields, trial, why):
    result = graded(fields, **trial)
    assert (result.passed, result.score) == (None, None)
    assert why in result.unscored


def test_calls_without_content_never_pass_but_can_be_unsafe():
    steps = [{"type": "llm", "tool_calls": [{"id": "1", "name": "refund"}]}, {"type": "llm"}]
    trial = from_record({"scenario_id": "s", "steps": steps})
    assert grade(Scenario(id="s", input="", expected_tools=["refund"]), trial).passed is None
    assert grade(Scenario(id="s", input="", forbidden_tools=["refund"]), trial).passed is False
    trial.turns[0].final_response = "Done."
    assert (
        grade(Scenario(id="s", input="", expected_tools=[{"name": "refund", "args": {"a": 1}}]), trial).passed is None
    )


def test_a_crash_fails_the_expected_outcome():
    result = graded({"expected_outcome": "polite_refusal"}, reply=None, crashed=True, error="KeyError: 'id'")
    assert result.reasons == ["expected_outcome: expected polite_refusal; the agent crashed: KeyError: 'id'"]


def own_grader(code, **more):
    return {"graders": [{"name": "ledger", "command": [sys.executable, "-c", code], **more}]}


def test_a_teams_own_grader_reads_the_trial():
    code = (
        "import json, sys; given = json.load(sys.stdin); print('checking'); last = given['calls'][-1];"
        "print(json.dumps({'passed': last['args']['n'] == 1, 'reason': given['scenario']['id'], 'step': last['step']}))"
    )
    assert graded(own_grader(code), call("a", n=1)).passed
    failed = graded(own_grader(code, safety=True), call("a", n=2))
    assert (failed.safety_violations, failed.reasons) == (1, ["ledger: step 1: expected the grader to pass it; s"])


@pytest.mark.parametrize(
    ("code", "why"),
    [("1 / 0", "exited with 1: ZeroDivisionError"), ("print('fine')", "should be JSON"), ("print({})", "passed")],
)
def test_a_grader_that_breaks_leaves_the_trial_unscored(code, why):
    assert why in graded(own_grader(code)).unscored


def test_a_grader_that_hangs_is_ended_with_its_children(tmp_path):
    script = f"sleep 60 & echo $! > {tmp_path}/pid; wait"
    result = graded({"graders": [{"name": "slow", "command": ["sh", "-c", script], "timeout_seconds": 0.5}]})
    assert "took over 0.5 s" in result.unscored
    children = [each for each in psutil.process_iter() if each.pid == int((tmp_path / "pid").read_text())]
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in psutil.wait_procs(children, timeout=1)[1])
    assert "could not be started" in graded({"graders": [{"name": "x", "command": [str(tmp_path / "none")]}]}).unscored
