"""What the model is shown of calls that the agent never saw."""

import pytest

from tests.support.providers import ANTHROPIC, CHAT, GEMINI, RESPONSES, Call

pytestmark = pytest.mark.slow

P1 = {"id": "P1"}
QUESTION, REPLY = "Where has my parcel P1 got to?", "It is packed and leaves today."
LOOKED = ["get_parcel", "="]


def first_turn(bench):
    bench.will_say(Call("get_parcel", P1), REPLY, "Fine.")
    return bench.ask(QUESTION)


def system(text):
    return {"role": "system", "content": text}


def test_a_later_turn_sees_the_earlier_calls(bench, provider):
    got = first_turn(bench)
    bench.ask(QUESTION, *got.said, provider.message("user", "Thanks"))
    assert bench.seen == [QUESTION, *LOOKED, REPLY, "Thanks"]
    if provider is RESPONSES:  # reasoning must stay next to what it led to
        kinds = [item.get("type") for item in bench.last["input"][1:-1]]
        assert kinds == ["reasoning", "function_call", "function_call_output", "reasoning", "message"]


@pytest.mark.parametrize(
    ("history", "seen"),
    [
        ([QUESTION, REPLY], [QUESTION, *LOOKED, REPLY]),
        ([QUESTION, "Reworded."], [QUESTION, *LOOKED, "Reworded."]),
        (["Reworded?", f"Bot: {REPLY}"], ["Reworded?", *LOOKED, f"Bot: {REPLY}"]),
        (["Something later", "Yes."], [QUESTION, *LOOKED, REPLY, "Something later", "Yes."]),
    ],
    ids=["only text", "reply altered", "question altered", "turn trimmed"],
)
def test_the_calls_outlast_changes_to_the_history(bench, provider, history, seen):
    first_turn(bench)
    bench.ask(*history, "Thanks")
    assert bench.seen == [*seen, "Thanks"]


def test_a_history_that_is_quoted_in_the_prompt_is_recognised(bench):
    first_turn(bench)
    bench.ask(system(f"So far: {REPLY}"), CHAT.message("user", "Thanks"))
    assert bench.seen == [f"So far: {REPLY}", QUESTION, *LOOKED, REPLY, "Thanks"]


def test_turns_that_say_the_same_keep_their_own_calls(bench):
    bench.will_say(Call("get_parcel", P1), "OK", Call("cancel_parcel", P1), "OK", "Bye")
    for turns in (2, 3, 4):
        bench.ask(*(["yes", "OK"] * turns)[:-1])
    assert bench.seen == ["yes", "OK", "yes", *LOOKED, "OK", "yes", "cancel_parcel", "=", "OK", "yes"]


@pytest.mark.parametrize(
    ("items", "tools"),
    [
        ([system("Write a title."), CHAT.message("user", f"{QUESTION} {REPLY}")], []),
        ([QUESTION, REPLY, "Which team should take this?"], []),
        ([QUESTION, REPLY, "Which team should take this?"], ["final_result"]),
        ([QUESTION], ["search_docs"]),
        (["Look into parcel P2"], ["get_parcel", "cancel_parcel"]),
        ([QUESTION], ["get_parcel", "cancel_parcel"]),
    ],
    ids=["title", "router", "structured router", "sub-agent", "next task", "asked afresh"],
)
def test_an_unrelated_request_is_left_alone(bench, items, tools):
    first_turn(bench)
    bench.ask(*items, tools=tools)
    assert "=" not in bench.seen and len(bench.seen) == len(items)


def test_both_agents_calls_are_seen_in_the_turn_after_a_hand_over(bench):
    triage = ["get_parcel", "transfer_to_billing_agent"]
    bench.will_say([Call(triage[0], P1), Call(triage[1])], Call("cancel_parcel", P1), REPLY, "Bye.")
    got = bench.ask(QUESTION, tools=triage)
    bench.ask(QUESTION, *got.said, CHAT.result(got.calls[0]), tools=["cancel_parcel"])
    bench.ask(QUESTION, REPLY, "Thanks", tools=triage)
    assert bench.seen == [QUESTION, *LOOKED, "cancel_parcel", "=", REPLY, "Thanks"]


@pytest.mark.parametrize("other", [RESPONSES, ANTHROPIC, GEMINI])
def test_the_calls_follow_the_conversation_to_another_provider(bench, other):
    first_turn(bench)
    bench.provider = other
    bench.ask(QUESTION, REPLY, "Thanks")
    assert bench.seen == [QUESTION, *LOOKED, REPLY, "Thanks"] and "packed" in str(bench.last[other.history][2])


@pytest.mark.parametrize("before", [[QUESTION], []], ids=["after the question", "in its place"])
def test_a_hand_over_that_is_retold_in_prose_is_recognised(bench, before):
    retold = "For context: triage called transfer_to_agent."
    bench.will_say(Call("get_parcel", P1), Call("transfer_to_agent"), REPLY)
    bench.ask(QUESTION, tools=["get_parcel", "transfer_to_agent"])
    bench.ask(*before, CHAT.message("user", retold), tools=["cancel_parcel"])
    assert bench.seen == ([QUESTION, *LOOKED, retold] if before else [retold, *LOOKED])
