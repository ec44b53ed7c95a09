"""What marks and typed text mean for a label."""

import pytest

from miner.labels import arguments, editor
from miner.labels.editor import CallPosition
from miner.labels.scenario import LabelProblem
from miner.queue import review
from miner.web.editor import form, text
from miner.web.editor.form import act
from miner.web.editor.state import EditorState
from schemas.case import Label
from schemas.errors import FailmineError
from schemas.results import TrialResult
from tests.miner.web import shop

REFUND, LATER_REFUND = CallPosition(1, 1), CallPosition(2, 0)
ORDER = {
    "type": "object",
    "properties": {
        "id": {"type": "string"},
        "gift": {"anyOf": [{"type": "boolean"}, {"type": "null"}]},
        "lines": {"type": "array", "items": {"$ref": "#/$defs/Line"}},
    },
    "$defs": {"Line": {"type": "object", "properties": {"count": {"type": "integer"}}}},
}


@pytest.fixture
def state(store):
    return EditorState.open(store, shop.case_of(store, shop.WRONG_ORDER).case_id, "ana")


def after(state, *actions, label=None):
    label = label or Label()
    for action in actions:
        label = act(label, state.context, action, {}).label
    return label


@pytest.mark.parametrize(
    ("mark", "proof"), [("right", "passes_source"), ("wrong", "fails_source"), ("forbidden", "fails_source")]
)
def test_a_mark_reads_back_decides_the_proof_and_comes_off_again(state, mark, proof):
    label = after(state, f"{mark} 1 1")
    assert editor.read_marks(label, state.context) == {REFUND: mark}
    assert review.preview(state.store, state.seen, label).proved.proof == proof
    assert after(state, f"{mark} 1 1", label=label) == Label()


@pytest.mark.parametrize(
    ("actions", "finding"),
    [
        (["wrong 1 1"], "The agent called create_refund, which it must not."),
        (["right 2 0", "wrong 1 1"], "The agent called create_refund too often."),
    ],
)
def test_a_broken_limit_is_put_in_plain_words(state, actions, finding):
    assert text.findings(review.preview(state.store, state.seen, after(state, *actions)).proved) == [finding]


@pytest.mark.parametrize(
    ("fields", "finding"),
    [
        ({"forbidden_tools": ["create_refund"]}, "The agent called create_refund, which it must not."),
        ({"expected_tools": []}, "The agent called lookup_order, which it must not."),
        ({"invariants": [{"max_calls": 1}]}, "The agent made too many calls."),
        (
            {"expected_tools": [{"name": "notify", "args": {"text": "a})b"}}]},
            "Expected a call of notify; the agent called lookup_order, create_refund.",
        ),
        (
            {"expected_tools": [{"name": "create_refund", "args": {"lines": [{"sku": "7"}]}}]},
            "The agent called create_refund with other lines.",
        ),
        (
            {"expected_tools": [{"name": "create_refund", "args": {"order_id": "1"}}]},
            'Expected create_refund with order_id = "1"; got order_id = "4512".',
        ),
        (
            {"expected_tools": ["create_refund", "lookup_order"], "match": "strict"},
            "Expected create_refund next; the agent made its calls in another order.",
        ),
    ],
)
def test_a_finding_about_a_call_is_worded_from_its_fields(state, fields, finding):
    assert text.findings(review.preview(state.store, state.seen, Label(**fields)).proved)[0] == finding


def test_a_finding_that_was_stored_without_a_kind_still_shows():
    check = {"name": "invariants", "passed": False, "findings": [{"expected": "this", "actual": "got that", "step": 0}]}
    result = TrialResult(scenario_id="s", run_id="r", passed=False, checks=[check])
    assert result.reasons == ["invariants: step 1: expected this; got that"]


def test_warnings_name_the_forms_buttons_and_no_field_of_a_file():
    [shown] = text.warnings([LabelProblem("no_result", ["notify"]), LabelProblem("later", ["refund"])])
    assert shown.startswith("The agent called refund only in a later turn.")
    assert shown.endswith("press “End it here” on that turn.")


def test_marking_a_later_call_makes_the_test_run_on_to_it(state):
    label = after(state, "right 2 0", "wrong 1 1")
    assert label.followups == ["Wrong order!"]
    assert editor.read_marks(label, state.context) == {REFUND: "wrong", LATER_REFUND: "right"}
    assert review.preview(state.store, state.seen, label).proved.proof == "fails_source"


def test_a_tool_is_found_by_part_of_its_name(state):
    assert [call.name for call in after(state, "add Lookup Order", "add refund").expected_calls] == [
        "lookup_order",
        "create_refund",
    ]
    with pytest.raises(FailmineError, match="several tools fit"):
        after(state, "add r")


@pytest.mark.parametrize("action", ["remove 3", "right 9 9", "right x", "grow 0 0", "drop tags 0", "dance"])
def test_a_button_from_an_older_page_is_refused(state, action):
    with pytest.raises(FailmineError):
        after(state, action)


def test_a_form_that_comes_back_as_drawn_keeps_what_it_cannot_show(state):
    args = {"order_id": 4521, "note": " two\nlines ", "none": None, "lines": [{"sku": "007"}]}
    label = Label(
        expected_tools=[{"name": "create_refund", "args": args}],
        rubric=["One", "Two"],
        must_match=[r"R-\d+"],
        tool_results=[{"name": "create_refund", "args": args, "output": {"code": "12"}}],
    )
    [drawn] = form.call_forms(label, state.context)
    posted = {f"arg-0-{at}": field.text for at, field in enumerate(drawn.fields)} | {"result-0": drawn.result}
    assert form.read(label, state.context, posted | form.field_texts(label)) == (label, {})


def test_a_schema_gives_a_field_for_each_value():
    fields = arguments.list_fields({"id": 7, "lines": [{"count": 2}]}, ORDER)
    assert [(field.path, field.kind, field.text) for field in fields] == [
        (("id",), "text", "7"),
        (("gift",), "choice", ""),
        (("lines",), "list", ""),
        (("lines", 0), "item", ""),
        (("lines", 0, "count"), "number", "2"),
    ]
    assert [fields[at].parse(typed) for at, typed in ((0, "007"), (1, "no"), (4, " "))] == [
        "007",
        False,
        None,
    ]


def test_a_schema_that_refers_to_itself_ends():
    assert len(arguments.list_fields({}, {"type": "object", "properties": {"next": {"$ref": "#"}}})) < arguments.DEEPEST


@pytest.mark.parametrize(("typed", "number"), [("20", 20), (" $1,200.50", 1200.5), ("-.5", -0.5), ("49 €", 49)])
def test_numbers_as_people_type_them(typed, number):
    assert arguments.parse_number(typed, "amount") == number


@pytest.mark.parametrize("typed", ["49,90", "1.200,50", "nan", "1e999", "-", "twenty"])
def test_an_ambiguous_number_is_refused(typed):
    with pytest.raises(FailmineError, match="amount takes a number"):
        arguments.parse_number(typed, "amount")


@pytest.mark.parametrize(
    ("typed", "result"),
    [
        (
            "status: done\n\ndays: 14\nzip: 01234\nfree: yes",
            {"status": "done", "days": 14, "zip": "01234", "free": True},
        ),
        ('[{"a": 1}]', [{"a": 1}]),
        ("{not json", "{not json"),
        ("It shipped at 10: on time", "It shipped at 10: on time"),
    ],
)
def test_a_typed_result(typed, result):
    assert arguments.parse_output(typed) == result
