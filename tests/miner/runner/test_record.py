"""`--record` adds the look-ups that a scenario lacks."""

from pathlib import Path

import pytest

from miner.runner.record.files import write_lookups
from miner.runner.record.lookups import missing_lookups
from miner.runner.record.stand_ins import StandIn
from miner.scenarios.loader import load_scenarios
from schemas.errors import FailmineError
from schemas.replay import RecordedResult
from schemas.scenario import Scenario
from schemas.settings import Settings
from schemas.trajectory import LlmStep, ToolCall, ToolResultStep
from schemas.trial import Trial, Turn
from tests.support.cases import REFUND, label, refund_case
from tests.support.commands import miner
from tests.support.running import python_agent

LOAN = {"loan_id": "L7", "borrower_name": "Clara Sato", "email": "user1@example.com", "status": "open"}
REAL_LOAN = {"loan_id": "L7", "borrower_name": "Maria Kowalski", "email": "maria@corp.test", "status": "late"}
SCENARIO = Scenario(id="s", input="Hi", tool_results=[{"name": "get_loan", "args": {"loan_id": "L7"}, "output": LOAN}])


def recorded(*calls, known=()):
    """Each call is (name, arguments, output), where an exception stands for an error."""
    steps = []
    for name, args, output in calls:
        result = {"error": str(output)} if isinstance(output, Exception) else {"output": output}
        steps += [LlmStep(tool_calls=[ToolCall(id="1", name=name, args=args)])]
        steps += [ToolResultStep(call_id="1", name=name, **result)]
    trial = Trial(scenario_id="s", run_id="1", turns=[Turn(steps=steps)])
    return missing_lookups(SCENARIO, [trial, trial], Settings(), known)


def test_only_new_look_ups_that_went_through_and_show_no_write_of_the_trial_are_kept():
    kept = recorded(
        ("get_loan", {"loan_id": "L7"}, REAL_LOAN),
        ("get_shelf", {"shelf": "A"}, RuntimeError("timed out")),
        ("frobnicate", {}, "done"),
        ("reserve_book", {"isbn": "978-1"}, "reserved"),
        ("list_reservations", {}, [{"isbn": "978-1"}]),
        ("get_hours", {"day": "Monday"}, {"opens": 9}),
    )
    assert kept == [RecordedResult(name="get_hours", args={"day": "Monday"}, output={"opens": 9})]


def test_a_known_person_keeps_their_stand_ins_and_another_gets_new_ones():
    notes = {"note": "Maria wrote from maria@corp.test that it is late", "copy_to": "piotr@corp.test"}
    [kept] = recorded(("get_loan", {"loan_id": "L7"}, REAL_LOAN), ("get_notes", {"of": "user1@example.com"}, notes))
    assert kept.args == {"of": "user1@example.com"}
    assert kept.output["note"] == "Clara wrote from user1@example.com that it is late"
    assert kept.output["copy_to"] not in ("piotr@corp.test", "user1@example.com")


def test_what_export_hid_is_hidden_where_nothing_marks_it_as_private():
    known = [StandIn("Kowalski", "Sato", "name"), StandIn("Wexcombe", "Larch", "address")]
    [kept] = recorded(("get_notes", {}, "ask kowalski about Wexcombe"), known=known)
    assert kept.output.startswith("ask sato about ")
    assert "Wexcombe" not in kept.output


def test_a_record_is_recognised_by_its_id_in_another_tools_result():
    [kept] = recorded(("list_overdue", {"branch": "north"}, [REAL_LOAN]))
    assert kept.output == [LOAN | {"status": "late"}]


@pytest.mark.parametrize(
    ("text", "output"), [('{"id": "s", "input": "a"}', ""), ("id: s\ninput: a\n", "x" * 2**20)], ids=["json", "large"]
)
def test_a_file_that_cannot_take_them_is_left_alone(text, output):
    Path("s.yaml").write_text(text)
    with pytest.raises(FailmineError, match=r"block style|limit of 1 MiB"):
        write_lookups(Path("s.yaml"), "s", [RecordedResult(name="get_page", output=output)])
    assert Path("s.yaml").read_text() == text


@pytest.mark.slow
def test_what_is_added_has_exports_stand_ins_and_outlasts_a_revised_label(store):
    case = refund_case(store)
    label(store, case)
    miner("export", "repo", status=0)
    [file] = Path("repo/support").iterdir()
    call = {"id": "1", "type": "function", "function": {"name": "get_thread", "arguments": '{"topic": "refund"}'}}
    found = {"role": "tool", "tool_call_id": "1", "content": '{"cc": "bo@acme.com", "from": "jane@acme.com"}'}
    agent = python_agent(f"serve(lambda turn: {[{'role': 'assistant', 'tool_calls': [call]}, found]})")
    command = ("run", "repo", "--own-tools", "--record", "--", *agent)
    assert "Recorded 1 of its look-ups" in miner(*command).stderr
    assert "Nothing was recorded" in miner(*command).stderr
    [scenario] = load_scenarios(file)
    added = scenario.tool_results[0]
    assert added.output["from"] in scenario.input
    assert added.output["cc"] not in scenario.input
    assert "acme.com" not in file.read_text()

    label(store, case, expected_tools=[REFUND], must_mention=["started"])
    exported = miner("export", "repo")
    assert exported.exit_code == 0, exported.output
    [revised] = load_scenarios(file)
    assert (revised.must_mention, revised.tool_results[0]) == (["started"], added)
