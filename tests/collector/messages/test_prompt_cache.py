"""Messages that are kept from one prompt to the next are the same as those read afresh."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collector.messages.flattened import unflatten
from collector.messages.prompt_cache import flat_prompt, json_prompt
from collector.messages.reader import read_messages
from tests.support.spans import asks, chat, only, returns, says, span

WORDS = st.sampled_from(["hi", '{"role": "user"}', '}, {"role"', "]", "x" * 20_000])
VALUES = WORDS | st.sampled_from([{"role": "admin"}, [{"n": 1}, {"role": "admin"}], 1, None])
MESSAGES = st.one_of(
    st.builds(says, st.sampled_from(["user", "assistant"]), WORDS),
    st.builds(lambda args: asks(("a", "grant", args)), VALUES),
    st.builds(returns, st.just("a"), VALUES),
    st.just({"parts": [{"type": "text", "content": "role last"}], "role": "user"}),
)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(MESSAGES, max_size=6), st.sampled_from([{}, {"separators": (",", ":")}, {"indent": 1}]))
def test_a_prompt_read_in_pieces_is_the_prompt_or_is_left_to_the_parser(messages, layout):
    assert json_prompt(json.dumps(messages, **layout)) in (None, read_messages(messages))


@pytest.mark.parametrize("source", ['[{"role": "user", "content": "a"},]', '[{"role": "user", "content": "a]', "[]"])
def test_malformed_json_is_left_to_the_parser(source):
    assert json_prompt(source) is None


def test_a_message_that_comes_again_is_not_read_again():
    history = [says("user", "Hello"), says("assistant", "Welcome"), says("user", "Is Kim in?")]
    earlier, later = json_prompt(json.dumps(history[:1])), json_prompt(json.dumps(history))
    assert [message.content for message in later] == ["Hello", "Welcome", "Is Kim in?"]
    assert later[0] is earlier[0]


def test_calls_gathered_in_one_prompt_do_not_leak_into_another():
    opening = [says("user", "Both, please"), says("assistant", "Looking"), asks(("a", "find", {}))]
    one = only(span("one", chat([*opening, asks(("b", "hold", {})), says("user", "And?")], "Done")))
    other = only(span("other", chat([*opening, says("user", "And?")], "Done")))
    assert [call.name for call in one.history[1].tool_calls] == ["find", "hold"]
    assert [call.name for call in other.history[1].tool_calls] == ["find"]


@pytest.mark.parametrize("call_id", ["a", 1, True, ["a"]])
def test_flattened_messages_are_read_alike_in_any_order_and_of_any_type(call_id):
    attributes = {
        "in.10.message.content": "7",
        "in.2.message.tool_calls.0.tool_call.function.name": "count",
        "in.10.message.role": "tool",
        "in.2.message.role": "assistant",
        "in.10.message.tool_call_id": call_id,
        "in.11.message.content": "Thanks",
        "within.0.message.content": "another list",
    }
    found, _ = flat_prompt(attributes, "in.")
    assert [message.role for message in found] == ["assistant", "tool", "user"]
    assert found == read_messages(unflatten(attributes, "in."))
