from datetime import UTC, datetime

import pytest

from miner.labels.files import DERIVED
from miner.labels.scenario import build
from miner.scenarios.names import file_stem
from schemas.case import Case, Label, Transcript
from schemas.errors import FailmineError
from schemas.feedback import StoredFeedback
from schemas.scenario import Scenario
from schemas.settings.miner import RedactionSettings
from schemas.trajectory import LlmStep, ToolCall, ToolDefinition, ToolResultStep, Trajectory

NOW = datetime(2026, 1, 2, tzinfo=UTC)
RIGHT = {"name": "refund", "args": {"order_id": "4521", "email": "jane@acme.com"}}


def turn(number, ask, answer, *calls, **fields):
    steps = []
    for index, (name, args, output) in enumerate(calls):
        steps.append(LlmStep(tool_calls=[ToolCall(id=f"c{number}{index}", name=name, args=args)]))
        steps.append(ToolResultStep(call_id=f"c{number}{index}", name=name, output=output))
    fields = {"user_id": "cust-81723", "user_message": ask, "final_response": answer, **fields}
    ids = {"id": f"t{number}-s", "trace_ids": [f"t{number}"]}
    return Trajectory(**ids, service="shop", started_at=NOW, steps=[*steps, LlmStep(content=answer)], **fields)


TURNS = [
    turn(1, "I am jane@acme.com", "Hi Jane Roe", ("find", {"email": "JANE@acme.com"}, {"phone": "4158675309"})),
    turn(2, "Refund 4521, $54.10 paid 2026-01-02", "Told jane@acme.com", ("refund", {"order_id": "4512"}, "R-1")),
    turn(3, "Wrong order", "Done", ("refund", RIGHT["args"], "R-2 for cust-81723")),
]


def built(turns=TURNS, redaction=None, **fields):
    anchor = {"trace_id": "t2", "span_id": "s", "trajectory_id": "t2-s", "picked_id": "t2-s"}
    case = Case(
        **anchor,
        case_id="ab12cd34ef56",
        service="shop",
        reason="told jane@acme.com, then jane@ac…",
        created_at=NOW,
        updated_at=NOW,
    )
    vote = StoredFeedback(
        id="v", source="api", received_at=NOW, trajectory_id="t2-s", polarity="negative", comment="415 867 5309"
    )
    return build(case, Transcript(turns=turns, feedback=[vote]), Label(**fields), RedactionSettings(**redaction or {}))


def test_one_value_has_one_stand_in_in_every_part():
    preview = built(expected_tools=[RIGHT], rubric="Tells Jane at jane@acme.com", redact=["Jane Roe"])
    scenario = preview.scenario
    assert not [
        real for real in ("jane", "acme", "roe", "8675309", "867 5309", "81723") if real in preview.text.lower()
    ]
    assert scenario.history[0].content == "I am user1@example.com"
    assert scenario.history[1].tool_calls[0].args == {"email": "user1@example.com"}
    assert scenario.history[2].content == '{"phone":"2025550101"}'
    assert scenario.expected_calls[0].args == {"order_id": "4521", "email": "user1@example.com"}
    assert scenario.rubric == f"Tells {scenario.history[3].content.split()[1]} at user1@example.com"
    assert scenario.model_replies[-1].content == "Told user1@example.com"
    assert scenario.tool_results[-1].output == f"R-2 for {scenario.context['user_id']}"
    assert (scenario.provenance.reason, scenario.provenance.complaint) == (
        "told user1@example.com, then…",
        "202 555 0101",
    )
    assert scenario.input == "Refund 4521, $54.10 paid 2026-01-02"


def test_a_named_field_never_touches_the_scenarios_own_structure():
    schema = {"type": "object", "properties": {"name": {"type": "string"}}}
    turns = [
        turn(
            2,
            "Go",
            "OK",
            ("refund", {"name": "refund"}, "user"),
            tools=[ToolDefinition(name="refund", parameters=schema)],
        )
    ]
    scenario = built(turns, {"fields": ["name", "type"]}, expected_tools=["refund"]).scenario
    assert (scenario.expected_tools, scenario.tools[0].parameters) == (["refund"], schema)
    assert scenario.tool_results[0].name == "refund" != scenario.tool_results[0].args["name"]


@pytest.mark.parametrize(
    ("fields", "proof"),
    [
        ({"expected_tools": [RIGHT]}, "fails_source"),
        ({"expected_tools": ["refund"]}, "passes_source"),
        ({"must_mention": ["jane@acme.com"]}, "passes_source"),
        ({"expected_tools": [RIGHT], "followups": ["Wrong order"]}, "passes_source"),
        ({"expected_tools": [RIGHT], "followups": ["Never said"]}, "fails_source"),
        ({"rubric": "Is polite"}, "judge_only"),
    ],
)
def test_the_proof_grades_the_redacted_source_run(fields, proof):
    assert built(**fields).scenario.proof == proof


def test_results_come_from_the_label_then_the_run_then_the_conversation():
    supplied = [{"name": "refund", "args": {"order_id": "4512"}, "error": "not yours"}]
    preview = built(expected_tools=[RIGHT, "notify", "get_stock"], tool_results=supplied, redaction={"enabled": False})
    assert [(r.args["order_id"], r.output, r.error) for r in preview.scenario.tool_results] == [
        ("4512", None, "not yours"),
        ("4521", "R-2 for cust-81723", None),
    ]
    assert preview.warnings == [
        "No result is recorded for get_stock, so a replay cannot answer it. Add `tool_results`."
    ]


def test_likely_mistakes_in_a_label_are_pointed_out():
    assert "Did you mean refund?" in built(forbidden_tools=["refnd"]).warnings[0]
    assert "both expected and forbidden" in built(expected_tools=["refund"], forbidden_tools=["refund"]).warnings[0]
    assert "only in a later turn" in built([turn(2, "Go", "Sure?"), TURNS[2]], expected_tools=["refund"]).warnings[0]


def test_a_message_that_was_not_captured_must_come_from_the_label():
    with pytest.raises(FailmineError, match="Give `input`"):
        built([turn(2, None, None)])
    assert built([turn(2, None, None)], input="Refund it").scenario.input == "Refund it"


def test_a_label_can_state_every_scenario_field_but_commands_and_what_export_works_out():
    assert Scenario.model_fields.keys() - Label.model_fields.keys() == {*DERIVED, "graders"}


def test_names_are_safe_and_stay_apart():
    names = ["..", "../../etc", "a/b", "a:b", "CON", "nul.txt", ".git", "", "rules", "é" * 500, "a\x00b", "-rf"]
    stems = [file_stem(name) for name in names]
    assert len(set(stems)) == len(names)
    assert all(stem[0].isalnum() and len(stem.encode()) < 100 and not set(stem) & set("/\\:.\x00") for stem in stems)
    assert file_stem("support-bot.v2") == "support-bot.v2"


def test_a_failure_that_a_follow_up_might_have_cured_is_pointed_out():
    unsent = {"expected_tools": [RIGHT], "followups": ["Never said"]}
    assert "never sent these follow-ups" in built(**unsent).warnings[-1]
    assert built(**unsent, match="unordered").warnings == built(expected_tools=[RIGHT]).warnings == []


def test_a_loop_and_an_error_are_each_recorded_once():
    looping = turn(2, "Go", "No", *[("poll", {"job": 1}, state) for state in ["busy"] * 2 + ["failed"] * 50])
    for step in looping.steps[5::2]:
        step.error = step.output
    results = built([looping]).scenario.tool_results
    assert [(each.output, each.error) for each in results] == [("busy", None), ("busy", None), (None, "failed")]


def test_a_marked_name_is_found_however_its_accent_was_saved():
    assert "Jos" not in built([turn(2, "I am Jos\u00e9", "Hi")], redact=["Jose\u0301"]).text
