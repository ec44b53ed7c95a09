"""How recordings answer the calls that a fixed agent makes."""

import json

import pytest

from miner.runner.replay.recordings import Replay
from miner.tools.answers import unchanged_results
from miner.tools.effects import Effects
from schemas.replay import RecordedResult
from schemas.scenario import Scenario
from schemas.settings.miner import MiningSettings
from schemas.trajectory import ToolDefinition
from schemas.trial import Trial

MEMBER = {"id": "M-1", "email": "ana@example.org", "address": {"city": "Porto"}, "fines": 0}
LOANS = [
    {"loan_id": "L-1", "member_id": "M-1", "title": "Emma", "status": "overdue"},
    {"loan_id": "L-2", "member_id": "M-1", "title": "Ulysses", "status": "open"},
]
RENEWED = {
    "renewal_id": "RN-77",
    "loan": "L-1",
    "member_id": "M-1",
    "weeks": 2,
    "status": "renewed",
    "ok": True,
    "overdue": True,
    "book": {"title": "Emma", "copies": [3]},
    "fees": {"F-901": 1.5},
    "note": "needs longer",
}


def result(name, output=None, error=None, **args):
    return {"name": name, "args": args, "output": output, "error": error}


LIBRARY = [
    result("find_member", MEMBER, email="ana@example.org"),
    result("list_loans", {"results": LOANS}, member_id="M-1"),
    result("renew_loan", RENEWED, loan_id="L-1", weeks=2, note="needs longer"),
]


def replay(*results, **fields):
    scenario = Scenario.model_validate({"id": "s", "input": "hi", "tool_results": results or LIBRARY, **fields})
    return Replay(scenario, Effects(MiningSettings(), scenario.tools))


def history(*results):
    messages = []
    for number, each in enumerate(results):
        messages.append({"role": "assistant", "tool_calls": [{"id": f"c{number}", **each}]})
        messages.append({"role": "tool", "call_id": f"c{number}", "content": json.dumps(each["output"])})
    return messages


@pytest.mark.parametrize("wording", [{"note": "is on holiday"}, {}, {"note": None, "branch": None}])
def test_wording_does_not_decide_which_result_is_served(wording):
    served = replay().call("renew_loan", {"loan_id": "L-1", "weeks": 2, **wording})
    assert (served.source, served.output) == ("recorded", {**RENEWED, "note": wording.get("note")})


def test_the_closest_wording_wins():
    searches = replay(result("search", "hours", query="opening hours"), result("search", "fees", query="late fees"))
    assert [searches.call("search", {"query": it}).output for it in ("what fees are due", "hours")] == ["fees", "hours"]


@pytest.mark.parametrize(
    ("tool", "recorded", "asked", "is_served"),
    [
        ("search", "ana@example.org", "ben@example.org", False),
        ("search", "loan 7", "loan 8", False),
        ("search", "Ana Reis", "Ben Reis", False),
        ("search_members", "ana reis", "ben", False),
        ("search_members", "ana reis", "ana@example.org", True),
        ("query_db", "select * from loans", "select * from fines", False),
    ],
)
def test_a_search_for_something_else_is_not_served(tool, recorded, asked, is_served):
    served = replay(result(tool, [MEMBER], query=recorded)).call(tool, {"query": asked})
    assert served.output == ([MEMBER] if is_served else None)


def test_a_retry_in_other_words_gets_the_recorded_retry():
    calls = replay(result("send_notice", error="busy", body="Hello"), result("send_notice", "sent", body="Hi"))
    assert [calls.call("send_notice", {"body": "Hello you"}).output for _ in range(2)] == [None, "sent"]


def test_a_refusal_of_the_words_is_not_served_for_other_words():
    calls = replay(result("send_notice", error="body is too short", body="."))
    assert calls.call("send_notice", {"body": "Your book is due."}).source == "simulated"


def test_a_simulated_write_has_the_tools_shape_and_nothing_of_the_other_record():
    calls, trial = replay(), Trial(scenario_id="s", run_id="1")
    output = calls.call("renew_loan", {"loan_id": "L-2", "weeks": 3, "note": "ill"}).output
    assert output == {
        "renewal_id": "simulated-1",
        "loan": "L-2",
        "member_id": None,
        "weeks": 3,
        "status": "renewed",
        "ok": True,
        "overdue": None,
        "book": {"title": None, "copies": None},
        "fees": {},
        "note": "ill",
        "simulated": True,
    }
    calls.mark_gaps(trial)
    assert (trial.unrecorded, [each.output for each in trial.simulated]) == ([], [output])


@pytest.mark.parametrize(
    ("known", "expected"),
    [
        ("Hold H-4 on Emma was cancelled", "cancel_hold succeeded (simulated)."),
        ([{"hold_id": "H-4"}], [{"hold_id": "H-5", "simulated": True}]),
        ({"error": "no such hold"}, {"ok": True, "simulated": True}),
    ],
)
def test_other_shapes_of_a_simulated_write(known, expected):
    assert (
        replay(result("cancel_hold", known, hold_id="H-4")).call("cancel_hold", {"hold_id": "H-5"}).output == expected
    )


@pytest.mark.parametrize(
    ("tool", "args"), [("kiosk", {"id": 1}), ("run_tests", {}), ("apply", {"command": "ls"}), ("renew_loan", "{")]
)
def test_commands_and_tools_of_unknown_effect_are_not_simulated(tool, args):
    assert replay().call(tool, args).failure == "unrecorded"


def test_the_agents_own_definition_tells_the_effect_and_the_defaults():
    kiosk = ToolDefinition(name="kiosk", description="Reserves a desk.")
    assert replay().call("kiosk", {"id": 1}, kiosk).source == "simulated"
    paged = ToolDefinition(name="list_loans", parameters={"properties": {"page": {"default": 1}}})
    sources = [replay().call("list_loans", {"member_id": "M-1", "page": page}, paged).source for page in (1, 2)]
    assert sources == ["recorded", None]


@pytest.mark.parametrize(
    ("tool", "args", "expected"),
    [
        ("get_loan", {"loan_id": "L-2"}, LOANS[1]),
        ("getLoanDetails", {"id": "L-2"}, LOANS[1]),
        ("get_loan_status", {"loan_id": "L-2"}, "open"),
        ("get_member", {"member_id": "M-1"}, MEMBER),
        ("get_address", {"member_id": "M-1"}, {"city": "Porto"}),
        ("find_member_id_by_email", {"email": "ana@example.org"}, "M-1"),
        ("get_loan", {"loan_id": "L-3"}, None),
        ("get_loan", {"loan_id": "L-2", "member_id": "M-2"}, None),
        ("get_loan", {"member_id": "M-1"}, None),
        ("get_member", {"member_id": "M-2"}, None),
        ("get_fine", {"loan_id": "L-2"}, None),
        ("get_fine_status", {"loan_id": "L-2"}, None),
        ("get_loan_history", {"loan_id": "L-2"}, None),
        ("verify_member", {"member_id": "M-1"}, None),
        ("search_loans", {"title": "Emma"}, None),
        ("calculate", {"expression": "(0.1 + 0.2) * -10"}, -3),
        ("calculate", {"expression": "1 / 0"}, None),
        ("calculate", {"expression": "9 ** 9 ** 9"}, None),
        ("calculate_fine", {"days": "3"}, None),
    ],
)
def test_a_look_up_is_answered_only_where_the_answer_is_known(tool, args, expected):
    served = replay().call(tool, args)
    assert (served.output, served.failure) == (expected, "unrecorded" if expected is None else None)


def test_a_summary_does_not_stand_for_the_full_record():
    full = result("get_loan", {**LOANS[0], "due": "May"}, loan_id="L-1")
    assert replay(*LIBRARY, full).call("get_loan", {"loan_id": "L-2"}).failure == "unrecorded"


def test_the_history_answers_until_a_write_changes_the_record():
    calls = replay(result("ping"), history=history(*LIBRARY))
    assert [calls.call("get_loan", {"loan_id": it}).output for it in ("L-1", "L-2")] == [None, LOANS[1]]


def test_a_record_is_not_shown_unchanged_after_a_simulated_write():
    calls = replay(*LIBRARY, result("get_loan", LOANS[1], loan_id="L-2"))
    calls.call("renew_loan", {"member_id": "M-1", "loan_id": "L-2"})
    assert calls.call("get_loan", {"loan_id": "L-2"}).failure == "unrecorded"
    assert calls.call("get_member", {"member_id": "M-1"}).output == MEMBER


def test_later_results_are_kept_unless_the_run_had_changed_what_they_show():
    member, loans, renewal = map(RecordedResult.model_validate, LIBRARY)
    effects, shell = Effects(MiningSettings()), RecordedResult(name="shell", args={"command": "rm x"}, output="")
    assert unchanged_results([], [loans, renewal, member, member], effects) == [loans, renewal, member]
    assert unchanged_results([renewal], [loans, member], effects) == [member]
    assert unchanged_results([shell], [loans, member], effects) == []


def test_a_write_that_is_named_like_a_hand_over_may_change_things():
    pays = ToolDefinition(name="transfer_to_friend", parameters={"properties": {"amount": {"type": "number"}}})
    effects = Effects(MiningSettings(), [pays])
    writes = ["transfer_to_friend", "transfer_to_savings", "transfer_token", "handover_vehicle", "delegate_access"]
    hand_overs = ["transfer_to_billing", "handoff", "delegate_work_to_coworker", "connectToLiveAgent"]
    assert [name for name in writes + hand_overs if effects.may_change(name)] == writes
