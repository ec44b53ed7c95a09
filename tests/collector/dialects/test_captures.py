"""Every framework's real traffic gives the run that really happened, also when part of it is lost or mixed."""

import pytest

from collector.otlp.records import Span
from tests.support.captures import assert_turn, captures
from tests.support.spans import normalize, span, span_id

CASES = list(captures())


def named(*cases):
    return [name for name in CASES if name.partition("/")[2] in cases]


@pytest.mark.parametrize("name", CASES)
def test_capture(name):
    expected = captures()[name].expected
    found = normalize(captures()[name].records())
    assert len(found) == len(expected["turns"])
    for trajectory, turn in zip(found, expected["turns"], strict=True):
        assert_turn(trajectory, turn, expected["absent"])
        for field in ("conversation_id", "user_id"):
            if expected[field] and field not in expected["absent"]:
                assert getattr(trajectory, field) == expected[field]
        assert ("content" in trajectory.missing) == ("user_message" in expected["absent"])
        assert trajectory.model
        if "crashed" not in expected["absent"]:
            assert trajectory.outcome == ("failed" if turn["crashed"] else "success")


@pytest.mark.parametrize("name", CASES)
def test_packing_changes_nothing(name, monkeypatch):
    monkeypatch.setattr("collector.otlp.records._PIECE_CHARS", 5)
    known = {}
    packed = [each.pack(known) if isinstance(each, Span) else each for each in captures()[name].records()]
    assert any(isinstance(each, Span) and each.pieces for each in packed)
    assert normalize(packed) == normalize(captures()[name].records())


@pytest.mark.parametrize("name", named("two_turns"))
def test_history_is_the_turn_before(name):
    first, second = normalize(captures()[name].records())
    assert first.history == []
    if name.startswith("llamaindex"):  # this application did not send it as messages
        assert second.history == []
    else:
        assert (second.history[0].role, second.history[0].content) == ("user", first.user_message)
        assert second.history[-1].content.strip() == first.final_response.strip()
        asked = [call.id for message in second.history for call in message.tool_calls]
        assert [message.call_id for message in second.history if message.role == "tool"] == asked


def in_one_trace(records):
    """The same records, as if the application had wrapped everything in one span of its own."""
    wrapper = span("session")
    for record in records:
        record.proto.trace_id = wrapper.proto.trace_id
        if isinstance(record, Span) and not record.proto.parent_span_id:
            record.proto.parent_span_id = span_id("session")
    return [wrapper, *records]


@pytest.mark.parametrize("name", named("two_turns"))
def test_two_turns_in_one_trace_are_two_runs(name):
    expected = captures()[name].expected
    records = in_one_trace(captures()[name].records())
    found = normalize(records)
    assert len(found) == 2
    for trajectory, turn in zip(found, expected["turns"], strict=True):
        assert_turn(trajectory, turn, expected["absent"])
    spans = sorted(record.proto.span_id.hex() for record in records if isinstance(record, Span))
    assert sorted(found[0].span_ids + found[1].span_ids) == spans


@pytest.mark.parametrize("name", named("refund", "hold", "subagent", "handoff"))
def test_a_root_that_never_comes_leaves_one_run(name):
    records = captures()[name].records()
    parents = {record.proto.parent_span_id for record in records if isinstance(record, Span)}
    roots = [r for r in records if isinstance(r, Span) and not r.proto.parent_span_id and r.proto.span_id in parents]
    [whole], [headless] = normalize(records), normalize([record for record in records if record not in roots])
    assert (headless.id, headless.final_response) == (whole.id, whole.final_response)
    assert (headless.llm_calls, headless.input_tokens) == (whole.llm_calls, whole.input_tokens)
    assert [step.type for step in headless.steps] == [step.type for step in whole.steps]


@pytest.mark.parametrize("limit", [200, 600])
@pytest.mark.parametrize("name", named("two_turns"))
def test_a_length_limit_never_makes_a_wrong_fact(name, limit):
    """What was cut off may be unknown, but the second turn never takes the first one's message."""
    records = captures()[name].records()
    for record in records:
        for attribute in record.proto.attributes:
            if len(attribute.value.string_value) > limit:
                attribute.value.string_value = attribute.value.string_value[:limit]
    turns = captures()[name].expected["turns"]
    found = normalize(records)
    if len(found) != len(turns):
        assert "noparent" in name or "llm_only" in name  # nothing is left to join their traces by
        return
    for trajectory, turn in zip(found, turns, strict=True):
        assert trajectory.user_message in (None, turn["user_message"])
        assert (trajectory.final_response or turn["final_response"]).strip() == turn["final_response"]
        made = [call for step in trajectory.steps if step.type == "llm" for call in step.tool_calls]
        assert all(call.args in (None, *(wanted["args"] for wanted in turn["tool_calls"])) for call in made)
