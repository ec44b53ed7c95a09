"""The page and the prompt edit a label by the same rules."""

from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

from miner.cli.prompt.questions import Questions
from miner.grading.proof import prove
from miner.labels import editor
from miner.labels.editor import LabelContext
from miner.tools.effects import Effects
from miner.web.editor import form
from miner.web.editor.form import act
from schemas.case import Label
from schemas.scenario import Scenario
from schemas.settings.miner import MiningSettings
from schemas.trajectory import LlmStep, ToolCall, ToolDefinition, ToolResultStep, Trajectory

SHIP = {
    "properties": {
        "zip": {"$ref": "#/$defs/Zip"},
        "gift": {"anyOf": [{"type": "boolean"}, {"type": "null"}]},
        "sizes": {"type": "array", "items": {"type": "integer"}},
        "lines": {"type": "array", "items": {"$ref": "#/$defs/Line"}},
    },
    "oneOf": [{"required": ["zip"]}, {"required": ["gift"]}],
    "$defs": {"Zip": {"type": "string"}, "Line": {"type": "object", "properties": {"sku": {"$ref": "#/$defs/Zip"}}}},
}
REFUND = {"name": "refund", "args": {"order": "1"}}
UNNAMED_LIMIT = {"tool": "refund", "max_calls": 0, "safety": False}


@pytest.fixture
def context():
    """A run that looks an order up and refunds it."""
    steps = []
    for name in ("lookup", "refund"):
        steps.append(LlmStep(tool_calls=[ToolCall(id=name, name=name, args={"order": "1"})]))
        steps.append(ToolResultStep(call_id=name, name=name, output="ok"))
    said = {"user_message": "Refund 1", "steps": steps, "tools": [ToolDefinition(name="ship", parameters=SHIP)]}
    run = Trajectory(id="t-s", trace_ids=["t"], service="shop", started_at=datetime(2026, 1, 2, tzinfo=UTC), **said)
    return LabelContext([run], 0, Effects(MiningSettings()))


def prompt(label, context, *typed):
    with CliRunner().isolation("".join(f"{line}\n" for line in typed)):
        return Questions(context).actions(label)


def mark_at_prompt(label, context, mark):
    return prompt(label, context, "o", mark[0], "")


def mark_on_page(label, context, mark):
    return act(label, context, f"{mark} 0 1", {}).label


def passes(label, context):
    checks = label.model_dump(include={"expected_tools", "invariants", "forbidden_tools"})
    return prove(Scenario(id="s", input="Refund 1", **checks), context.turns).result.passed


@pytest.mark.parametrize(("first", "second"), [(mark_on_page, mark_at_prompt), (mark_at_prompt, mark_on_page)])
def test_a_call_marked_wrong_in_one_and_right_in_the_other_can_pass(context, first, second):
    wrong = first(Label(), context, "wrong")
    assert wrong == second(Label(), context, "wrong")
    assert passes(wrong, context) is False
    right = second(wrong, context, "right")
    assert passes(right, context)
    assert editor.read_marks(right, context) == {(0, 1): "right"}


@pytest.mark.parametrize("mark", [mark_on_page, mark_at_prompt])
@pytest.mark.parametrize("name", [None, "no extra call of refund"])
def test_a_stored_limit_is_recognised_with_or_without_its_name(context, mark, name):
    stored = Label(invariants=[{**UNNAMED_LIMIT, "name": name}])
    assert editor.read_marks(stored, context) == {(0, 1): "wrong"}
    assert prompt(stored, context, "", "", "") == stored
    assert passes(mark(stored, context, "right"), context)


def test_the_prompt_mends_a_stored_label_that_expects_a_call_and_allows_none(context):
    assert passes(prompt(Label(expected_tools=[REFUND], invariants=[UNNAMED_LIMIT]), context, "", "", ""), context)


@pytest.mark.parametrize("mark", [mark_on_page, mark_at_prompt])
def test_a_cap_from_a_label_file_does_not_follow_the_expected_calls(context, mark):
    label = Label(invariants=[{**UNNAMED_LIMIT, "max_calls": 3}])
    assert mark(label, context, "right").invariants == label.invariants


def test_the_prompt_puts_a_call_that_was_made_before_those_already_expected(context):
    label = prompt(Label(expected_tools=[REFUND], match="strict"), context, "r", "", "")
    assert [call.name for call in label.expected_calls] == ["lookup", "refund"]


def test_an_optional_call_is_free_where_no_others_are_allowed(context):
    assert prompt(Label(expected_tools=[REFUND], match="unordered"), context, "o", "", "").ignore_tools == ["lookup"]


def test_both_type_arguments_by_a_schema_with_references(context):
    at_prompt = prompt(Label(), context, "o", "o", "ship", "94107", "maybe", "y", "1; 2", "1", "12", "", "")
    grown = act(Label(expected_tools=["ship"]), context, "grow 0 3", {}).label
    on_page, _ = form.read(grown, context, {"arg-0-0": "94107", "arg-0-1": "yes", "arg-0-2": "1\n2", "arg-0-5": "12"})
    assert at_prompt == on_page
    assert on_page.expected_calls[0].args == {"zip": "94107", "gift": True, "sizes": [1, 2], "lines": [{"sku": "12"}]}


@pytest.mark.parametrize(
    ("typed", "output", "error"),
    [
        ("sent: true; id: N-1", {"sent": True, "id": "N-1"}, None),
        ('sent=true; zip = "94107"; ids=[1];', {"sent": True, "zip": "94107", "ids": [1]}, None),
        ("note: late; sorry", {"note": "late; sorry"}, None),
        ("aGk=", "aGk=", None),
        ("Error: no such order", None, "no such order"),
    ],
)
def test_both_read_a_typed_result_alike(context, typed, output, error):
    label = Label(expected_tools=["ship"])
    on_page, _ = form.read(label, context, {"result-0": typed})
    assert prompt(label, context, "o", "o", "r", "", typed) == on_page
    assert (on_page.tool_results[0].output, on_page.tool_results[0].error) == (output, error)


def with_prose(context):
    context.turns[0].steps[2].tool_calls[0].args = {"order": "1", "reason": "It came broken"}
    return context


@pytest.mark.parametrize("mark", [mark_on_page, mark_at_prompt])
@pytest.mark.parametrize("args_match", ["superset", "exact"])
def test_marking_a_call_right_pins_no_prose(context, mark, args_match):
    label = mark(Label(args_match=args_match), with_prose(context), "right")
    assert label.expected_calls[0].args == {"order": "1"}
    assert editor.read_marks(label, context) == {(0, 1): "right"}


def test_prose_is_pinned_when_it_is_typed(context):
    label, _ = form.read(mark_on_page(Label(), with_prose(context), "right"), context, {"arg-0-1": "Late"})
    assert label.expected_calls[0].args == {"order": "1", "reason": "Late"}


def test_both_forbid_a_call_only_with_its_values(context):
    forbidden = mark_on_page(Label(), context, "forbidden")
    on_page = act(forbidden, context, "narrow 0", {"narrow-name-0": "order", "narrow-value-0": "1"}).label
    assert on_page == prompt(Label(), context, "o", "v", "", "") == Label(forbidden_tools=[REFUND])
    assert prompt(on_page, context, "", "", "") == on_page
    assert editor.read_marks(on_page, context) == {(0, 1): "forbidden"}
    assert mark_on_page(on_page, context, "forbidden") == mark_at_prompt(on_page, context, "optional") == Label()
    assert passes(mark_on_page(on_page, context, "right"), context)
    assert passes(mark_at_prompt(on_page, context, "right"), context)


def test_both_read_alternatives_and_keep_a_bar_that_is_part_of_a_phrase(context):
    label = Label(must_mention=["ls | wc"])
    on_page, _ = form.read(label, context, {"must_mention": "ls | wc\n14 days | two weeks"})
    with CliRunner().isolation("ls | wc; 14 days|two weeks\n\n\n"):
        assert Questions(context).reply(label) == on_page
    assert on_page.required_phrases == [["ls | wc"], ["14 days", "two weeks"]]


def test_a_write_needs_no_recording_and_other_turns_lend_their_look_ups(context):
    def looking_up(order):
        call = ToolCall(id="c", name="lookup", args={"order": order})
        steps = [LlmStep(tool_calls=[call]), ToolResultStep(call_id="c", name="lookup", output=f"order {order}")]
        return context.turns[0].model_copy(update={"steps": steps})

    focus = context.turns[0].model_copy(update={"history": []})
    whole = LabelContext([looking_up("2"), focus, looking_up("3")], 1, context.effects)
    calls = [{"name": "refund", "args": {"order": "9"}}, {"name": "lookup", "args": {"order": "9"}}]
    assert [result.args["order"] for result in whole.recorded(Label())] == ["1", "1", "3", "2"]
    assert [call.name for call in whole.gaps(Label(expected_tools=calls))] == ["lookup"]
