import socket

import pytest

from miner.grading.grader import grade
from miner.tools.schema import find_violation, is_checkable
from schemas.jsontext import dumps
from schemas.scenario import Scenario
from schemas.trajectory import ToolDefinition
from tests.miner.mining.talks import profiled, run, talk
from tests.support.trials import from_messages

BACKTRACKS, LONG = r"^(\w+ ?)+$", "a" * 60 + "!"
LOOKS_AHEAD = r"^(?=.*\d)\w+$"
DRAFTS = [f"http://json-schema.org/draft-0{number}/schema#" for number in (3, 4, 6, 7)]
DRAFTS += [f"https://json-schema.org/draft/{date}/schema" for date in ("2019-09", "2020-12")]


def taking(**properties):
    return {"type": "object", "properties": properties}


@pytest.mark.parametrize("draft", DRAFTS)
def test_a_pattern_that_backtracks_is_decided_in_every_draft_and_behind_a_reference(draft):
    keyed = {"patternProperties": {BACKTRACKS: {"type": "integer"}}, "additionalProperties": False}
    schema = {"$schema": draft, **taking(name={"pattern": BACKTRACKS}, tags=keyed, child={"$ref": "#"})}
    assert find_violation(schema, {"child": {"name": "a b", "tags": {"a": 1}}}) is None
    assert find_violation(schema, {"child": {"name": LONG}}).startswith("child.name: 'aaa")
    assert find_violation(schema, {"child": {"tags": {LONG: 1}}}).startswith("child.tags: Additional properties")
    assert find_violation(schema, {"tags": {"a": "b"}}) == "tags.a: 'b' is not of type 'integer'"


@pytest.mark.parametrize(
    ("schema", "fitting", "breaking"),
    [
        ({"propertyNames": {"pattern": BACKTRACKS}}, {"a": 1}, {LONG: 1}),
        ({"$schema": DRAFTS[3], "pattern": BACKTRACKS}, "a", LONG),
        ({"pattern": r"^\p{Lu}\d"}, "É1 and more", "é1"),
        ({"pattern": r"^--[a-z\[]+$"}, "--a[", "-a"),
        ({"not": {"pattern": "^a"}}, "b", "a"),
        ({"properties": {"a": {}}, "unevaluatedProperties": False}, {"a": 1}, {"b": 1}),
        ({"uniqueItems": True}, [1, True, [1], [True], {"a": 0}, {"a": False}], [{"a": 1, "b": 2}, {"b": 2, "a": 1.0}]),
    ],
)
def test_what_can_be_told_is(schema, fitting, breaking):
    assert find_violation(taking(x=schema), {"x": fitting}) is None
    assert find_violation(taking(x=schema), {"x": breaking})


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"pattern": LOOKS_AHEAD}, "a1"),
        ({"pattern": "("}, "a"),
        ({"pattern": "(a{999}){9999}|b"}, "b"),
        ({"pattern": r"^\<a\>$"}, "<a>"),
        ({"pattern": "^[a&&b]$"}, "&"),
        ({"not": {"pattern": LOOKS_AHEAD}}, "a"),
        ({"oneOf": [{"pattern": LOOKS_AHEAD}, {"pattern": "^a$"}]}, "a"),
        ({"if": {"pattern": LOOKS_AHEAD}, "then": {"minLength": 5}}, "a"),
        ({"patternProperties": {LOOKS_AHEAD: {"type": "string"}}, "additionalProperties": {"type": "null"}}, {"1": ""}),
        ({"patternProperties": {BACKTRACKS: {}, "!": {}}, "unevaluatedProperties": False}, {LONG: 1}),
        ({"format": "regex"}, "(" * 5000),
        ({"$ref": "#/properties/x"}, 1),
        ({"not": {"$ref": "#/nowhere"}}, 1),
    ],
    ids=lambda it: dumps(it)[:40],
)
def test_what_cannot_be_told_fits_and_the_rest_is_still_checked(schema, value):
    schema = taking(x=schema, y={"type": "integer"})
    assert find_violation(schema, {"x": value, "y": 1}) is None
    assert find_violation(schema, {"x": value, "y": "1"}) == "y: '1' is not of type 'integer'"


def test_a_remote_reference_is_not_fetched():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        schema = {"$ref": f"http://127.0.0.1:{server.getsockname()[1]}/tool.json", "required": ["id"]}
        assert find_violation(schema, {}) == "arguments: 'id' is a required property"
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("keyword", ["allOf", "anyOf", "oneOf"])
def test_references_that_double_at_each_level_are_given_up(keyword):
    levels = {str(level): {keyword: [{"$ref": f"#/$defs/{level + 1}"}] * 2} for level in range(30)}
    last = {"type": "integer" if keyword == "allOf" else "string"}
    schema = {"$defs": {**levels, "30": last}, "$ref": "#/$defs/0"}
    assert is_checkable(schema) and find_violation(schema, 1) is None


def test_a_long_list_of_records_is_checked_for_repeats():
    assert find_violation({"uniqueItems": True}, [{"id": number} for number in (*range(30_000), 29_999)])


@pytest.mark.parametrize(
    ("schema", "args", "valid"),
    [
        (taking(note={"type": "string"}), {"note": None}, False),
        (taking(note={"type": ["string", "null"]}), {"note": None}, True),
        ({"$schema": DRAFTS[3], **taking(at={"items": [{"type": "number"}]})}, {"at": ["north"]}, False),
        ({"$schema": DRAFTS[3], **taking(at={"items": [{"type": "number"}]})}, {"at": [1, "north"]}, True),
        (taking(name={"pattern": BACKTRACKS}), {"name": LONG}, False),
    ],
)
def test_mining_and_grading_agree(schema, args, valid):
    tool = ToolDefinition(name="update_place", parameters=schema)
    signals = profiled(talk(run("Change it.", "Done.", (tool.name, args, "ok"), tools=[tool]))).signals
    asked = {"id": "1", "function": {"name": tool.name, "arguments": dumps(args)}}
    trial = from_messages("s", "1", [{"role": "assistant", "tool_calls": [asked]}])
    assert grade(Scenario(id="s", input="", tools=[tool.model_dump()]), trial).argument_validity == valid
    assert ("invalid_arguments" not in [signal.name for signal in signals]) == valid


def test_an_id_of_repeated_letters_is_sought_without_backtracking():
    call = ("update_place", {"id": "é" * 60 + "123"}, "ok")
    assert "invented_argument" in [signal.name for signal in profiled(talk(run("é" * 300, "Done.", call))).signals]
