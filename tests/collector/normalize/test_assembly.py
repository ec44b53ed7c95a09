"""Steps, endings and totals, including the faults that users of similar products have reported."""

import json
from itertools import permutations

import pytest

from collector.dialects.registry import read_span
from schemas.jsontext import dumps, loads
from schemas.trajectory import Trajectory
from tests.support.spans import agent, asks, calls_of, chat, normalize, only, returns, says, span, tool

HI = says("user", "Hi")
LLM = {"openinference.span.kind": "LLM"}


def strict(trajectory):
    return json.loads(dumps(trajectory), parse_constant=pytest.fail)


def test_half_an_emoji_in_arguments_is_replaced():
    trajectory = only(span("tool", tool("say", '{"text": "a\\ud83e"}', "{'text': 'b\\ud83e'}")))
    assert calls_of(trajectory) == [("say", {"text": "a\ufffd"}, {"text": "b\ufffd"}, None)]


def test_numbers_that_are_not_finite_leave_strict_json():
    attributes = tool("add", '{"x": Infinity}', "1e999") | {"score": float("nan")}
    [asked, result] = strict(only(span("tool", attributes), context_attributes=["score"]))["steps"]
    assert (asked["tool_calls"][0]["args"], result["output"]) == ({"x": None}, "1e999")


@pytest.mark.parametrize("depth", [64, 65, 199, 201, 100_000])
def test_deep_values_are_kept_as_text_so_that_the_trajectory_can_be_read_back(depth):
    deep = "[" * depth + "]" * depth
    trajectory = only(span("tool", tool("nest", deep, deep)))
    assert Trajectory.model_validate(loads(dumps(trajectory))) == trajectory
    assert calls_of(trajectory)[0][2] == (json.loads(deep) if depth <= 64 else deep)


def test_a_huge_attribute_is_kept_whole():
    assert len(only(span("one", chat("x" * 5_000_000, "Long."))).user_message) == 5_000_000


def test_a_resent_span_counts_once_and_the_finished_copy_stands():
    early, late = span("one", chat("Hi", None, None), (0, 0)), span("one", chat("Hi", "Hello."), (0, 1))
    for copies in permutations([early, late, late]):
        trajectory = only(*copies)
        assert (trajectory.llm_calls, trajectory.input_tokens, trajectory.final_response) == (1, 100, "Hello.")


def test_an_agent_whose_parent_never_comes_is_a_run_with_the_same_id_when_it_does():
    spans = [span("agent", agent(), (1, 3), "remote"), span("tool", tool("track", {}, "ok"), (1, 2), "agent")]
    trajectory = only(*spans)
    assert calls_of(trajectory) == [("track", {}, "ok", None)]
    assert trajectory.llm_calls is None and "model_calls" in trajectory.missing
    assert only(*spans, span("remote", at=(0, 4))).id == trajectory.id


def test_a_tool_span_with_an_unknown_parent_is_in_the_run():
    trajectory = only(
        span("agent", agent(), (0, 9)),
        span("one", chat("Hi", asks((None, "track", {"n": 1}))), (0, 1), "agent"),
        span("tool", tool("track", result="ok"), (2, 3), "unexported"),
    )
    assert calls_of(trajectory) == [("track", {"n": 1}, "ok", None)]


def test_an_agents_total_is_not_added_to_its_calls():
    def counted(kind, tokens):
        return {"openinference.span.kind": kind, "llm.token_count.prompt": tokens, "llm.token_count.completion": 0}

    spans = [span(f"s{n}", counted("LLM", n), (n, n + 1), "agent") for n in (3031, 4421, 10709, 11738)]
    for order in permutations([span("agent", counted("AGENT", 29899), (0, 20_000)), *spans[:2]]):
        assert only(*order, *spans[2:]).input_tokens == 29899


def test_a_sum_that_lacks_a_call_is_unknown_unless_the_agent_states_it():
    calls = [span("one", chat("Hi", "Hm."), (0, 1), "agent"), span("two", chat("Hi", "Yes.", None), (2, 3), "agent")]
    unknown = only(span("agent", agent(), (0, 3)), *calls)
    assert (unknown.input_tokens, unknown.cost_usd, "tokens" in unknown.missing) == (None, None, True)
    total = {"gen_ai.usage.input_tokens": 250, "gen_ai.usage.output_tokens": 30}
    assert only(span("agent", agent() | total, (0, 3)), *calls).input_tokens == 250


def test_messages_cut_by_the_attribute_limit_are_kept_and_the_rest_is_unknown():
    attributes = dict(LLM)
    for index in range(63):
        attributes[f"llm.input_messages.{index}.message.role"] = "assistant" if index % 2 else "user"
        attributes[f"llm.input_messages.{index}.message.content"] = f"message {index}"
    attributes["llm.input_messages.63.message.role"] = "assistant"
    trajectory = only(span("one", attributes, dropped=19))
    assert (trajectory.user_message, trajectory.final_response, trajectory.input_tokens) == (None, None, None)
    assert [message.content for message in trajectory.history] == [f"message {index}" for index in range(63)]
    assert "dropped_attributes" in trajectory.missing and trajectory.outcome == "unknown"


def test_what_flattening_left_out_is_taken_from_the_raw_payload():
    flat = {"0.message.role": "system", "0.message.content": "Be brief", "1.message.role": "user"}
    flat |= {"1.message.content": "Hi", "2.message.role": "assistant", "3.message.content": "My loans?"}
    sent = [HI, says("assistant", "Hello"), says("user", "My loans?")]
    attributes = LLM | {f"llm.input_messages.{key}": value for key, value in flat.items()}
    attributes["llm.output_messages.0.message.tool_calls.0.tool_call.function.name"] = "loans"
    raw = {"input.value": json.dumps(sent), "output.value": json.dumps(asks(("a", "loans", {})))}
    run, bare = only(span("call", attributes | raw)), only(span("call", attributes | {"input.value": "My loans?"}))
    assert (run.system_prompt, [m.content for m in run.history], calls_of(run)[0][1]) == (
        "Be brief",
        ["Hi", "Hello"],
        {},
    )
    assert ([m.content for m in bare.history], calls_of(bare)[0][1]) == (["Hi"], None)


def test_arguments_under_a_frameworks_own_key_are_found_and_absent_ones_are_unknown():
    named = {"openinference.span.kind": "TOOL", "tool.name": "weather"}
    assert calls_of(only(span("tool", named | {"tool_arguments": {"city": "Paris"}})))[0][1] == {"city": "Paris"}
    bare = only(span("tool", named))
    assert calls_of(bare)[0][1] is None and "tool_arguments" in bare.missing


def test_content_under_vendor_keys_is_found_with_its_error_flag():
    vendor = {"gcp.vertex.agent.tool_call_args": {"id": 1}, "gcp.vertex.agent.tool_response": {"isError": True}}
    [(name, args, output, error)] = calls_of(only(span("execute_tool get", tool("get") | vendor)))
    assert (name, args, output, bool(error)) == ("get", {"id": 1}, {"isError": True}, True)


def test_a_pause_for_approval_is_no_failure():
    paused = {"error": "pause", "events": [("exception", {"exception.type": "langgraph.errors.GraphInterrupt"})]}
    trajectory = only(
        span("agent", agent(), (0, 9)),
        span("one", chat("Hi", asks(("c", "refund", {}))), (0, 1), "agent"),
        span("tool", tool("refund", call_id="c"), (2, 3), "agent", **paused),
    )
    assert (trajectory.crashed, trajectory.outcome, calls_of(trajectory)[0][3]) == (False, "unknown", None)


@pytest.mark.parametrize(
    "carrier",
    [
        {"attributes": {"logfire.feedback.name": "helpful", "user.id": "rater"}},
        {"attributes": {"openinference.span.kind": "EVALUATOR", "user.id": "rater"}},
        {"events": [("gen_ai.evaluation.result", {"gen_ai.evaluation.name": "thumbs"})]},
    ],
)
@pytest.mark.parametrize("parent", ["agent", "one", None])
def test_feedback_spans_change_nothing_but_the_list_of_spans(carrier, parent):
    run = [span("agent", agent(), (0, 2)), span("one", chat("Hi", "Hello."), (0, 1), "agent")]
    rated = only(*run, span("vote", at=(3600, 3601), under=parent, **carrier))
    assert rated.model_dump(exclude={"span_ids"}) == only(*run).model_dump(exclude={"span_ids"})
    assert normalize([span("vote", **carrier)]) == []


def test_a_judges_own_model_call_is_no_step():
    trajectory = only(
        span("one", chat("Hi", "Hello.")),
        span("judge", {"openinference.span.kind": "EVALUATOR"}, (5, 9)),
        span("verdict", chat("Was it polite?", "Yes"), (6, 7), "judge"),
    )
    assert (trajectory.llm_calls, trajectory.final_response, trajectory.duration_ms) == (1, "Hello.", 1000)


def test_parallel_calls_to_one_tool_are_paired_by_arguments_when_spans_have_no_ids():
    trajectory = only(
        span("one", chat("Hi", asks(("a", "get", {"key": "x"}), ("b", "get", {"key": "y"}))), (0, 1)),
        span("y", tool("get", "y", "why"), (2, 3)),
        span("x", tool("get", {"key": "x"}, "ex"), (2.5, 3)),
    )
    assert calls_of(trajectory) == [("get", {"key": "x"}, "ex", None), ("get", {"key": "y"}, "why", None)]


def test_an_id_that_a_model_uses_twice_is_made_unique_and_keeps_its_own_result():
    request = asks(("0", "roll", {}))
    history = [HI, request, returns("0", "3"), request, returns("0", "5")]
    replies = (request, request, "8")
    trajectory = only(*(span(f"s{n}", chat(history[: 2 * n + 1], replies[n]), (n, n + 0.5)) for n in range(3)))
    assert [output for _, _, output, _ in calls_of(trajectory)] == [3, 5]


def test_a_reply_that_was_not_recorded_is_taken_from_the_next_prompt():
    history = [HI, asks(("c", "track", {"n": 1})), returns("c", "ok")]
    trajectory = only(span("one", chat([HI], None)), span("two", chat(history, "Done."), (2, 3)))
    assert calls_of(trajectory) == [("track", {"n": 1}, "ok", None)]


def test_an_answer_cut_off_by_the_token_limit_failed_but_did_not_crash():
    trajectory = only(span("one", chat("Hi", "Hel") | {"gen_ai.response.finish_reasons": ["max_tokens"]}))
    assert (trajectory.final_response, trajectory.outcome, trajectory.crashed) == ("Hel", "failed", False)


def test_an_agent_that_apologises_for_a_failed_call_did_not_crash():
    apology = agent() | {"gen_ai.output.messages": [says("assistant", "Try later.")]}
    trajectory = only(span("agent", apology, (0, 2)), span("one", chat("Hi", None, None), under="agent", error="500"))
    assert (trajectory.final_response, trajectory.outcome, trajectory.crashed) == ("Try later.", "failed", False)


def test_an_agent_that_runs_elsewhere_has_the_steps_that_it_lists():
    did = [asks(("c", "track", {})), returns("c", "ok"), says("assistant", "Done.")]
    trajectory = only(span("agent", agent() | {"gen_ai.input.messages": [HI], "gen_ai.output.messages": did}))
    assert (trajectory.user_message, trajectory.final_response) == ("Hi", "Done.")
    assert calls_of(trajectory) == [("track", {}, "ok", None)]


def test_truncated_json_gives_no_half_arguments_and_no_earlier_message():
    attributes = chat([says("user", "Old"), says("assistant", "Yes"), HI], asks(("c", "pay", {"to": "x", "sum": 100})))
    attributes["gen_ai.input.messages"] = attributes["gen_ai.input.messages"][:-40]
    attributes["gen_ai.output.messages"] = attributes["gen_ai.output.messages"][:-6]
    trajectory = only(span("one", attributes))
    assert (trajectory.user_message, calls_of(trajectory)) == (None, [("pay", None, None, None)])
    assert "truncated_content" in trajectory.missing and "content" not in trajectory.missing


def test_spans_made_from_a_chat_log_have_no_durations():
    trajectory = only(span("one", chat("Hi", "Hello.") | {"failmine.untimed": True}))
    assert (trajectory.duration_ms, trajectory.steps[0].duration_ms) == (None, None)


@pytest.mark.parametrize(
    ("inputs", "sent", "message"),
    [
        ({"lang": "en", "order": "4521"}, "When is order 4521 sent", "When is order 4521 sent"),
        ({"lang": "en", "words": "Where is it?"}, "Be brief. Where is it? Answer in en", "Where is it?"),
        ({"words": "Hello"}, "The customer says: Hello\nAnswer kindly.", "Hello"),
    ],
)
def test_an_input_is_the_users_message_only_if_a_template_was_filled_with_it(inputs, sent, message):
    chain = {"openinference.span.kind": "CHAIN", "input.value": json.dumps(inputs)}
    assert only(span("chain", chain, (0, 2)), span("call", chat(sent, "Soon"), under="chain")).user_message == message


@pytest.mark.parametrize("size", [1, 2, 5])
def test_parents_in_a_circle_lose_no_span(size):
    spans = [span(f"s{n}", agent(), (n, 9), f"s{(n + 1) % size}") for n in range(size)]
    trajectory = only(span("one", chat("Hi", "Hello."), (-1, 7), "s0"), *spans)
    assert (trajectory.final_response, len(trajectory.span_ids)) == ("Hello.", size + 1)


def test_two_thousand_steps_each_nested_in_the_last():
    spans = []
    for n in range(2000):
        spans += [
            span(f"loop{n}", {"gen_ai.operation.name": "step"}, (n, 2000), f"loop{n - 1}"),
            span(f"ask{n}", chat("Count", asks((None, "next", {"n": n}))), (n, n + 0.4), f"loop{n}"),
            span(f"tool{n}", tool("next", result=str(n)), (n + 0.5, n + 0.9), f"loop{n}"),
        ]
    assert calls_of(only(*spans)) == [("next", {"n": n}, n, None) for n in range(2000)]


def test_prompts_that_grow_are_held_once_when_packed():
    words = " ".join(f"word{n}" for n in range(30_000))
    spans = [span(f"call{n}", chat(words[: 2000 * n], "More."), (n, n + 1)) for n in range(1, 101)]
    known = {}
    packed = [each.pack(known) for each in spans]
    assert sum(map(len, known)) < sum(len(each.proto.SerializeToString()) for each in spans) / 15
    assert [each.attributes for each in packed] == [each.attributes for each in spans]
    assert not any("attributes" in vars(read_span(each)) for each in packed if each.pieces)
