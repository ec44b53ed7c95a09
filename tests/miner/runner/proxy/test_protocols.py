"""Each provider's own SDK, through the proxy to a scripted model."""

import json

import openai
import pytest
from starlette.responses import JSONResponse

from tests.support.providers import ANTHROPIC, CHAT, GEMINI, RESPONSES, Call

pytestmark = pytest.mark.slow

P1 = {"id": "P1"}
HAND_OVER = "transfer_to_billing_agent"
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@both_ways
def test_the_agent_gets_only_the_final_reply_with_usage_summed(bench, provider, stream):
    bench.will_say(Call("get_parcel", P1), [Call("cancel_parcel", P1), Call("get_parcel", P1)], "It is cancelled.")
    got = bench.ask("Cancel P1", stream=stream)
    assert (got.text, got.calls, got.tokens) == ("It is cancelled.", [], (30, 6))
    assert bench.seen == ["Cancel P1", "get_parcel", "=", "cancel_parcel+get_parcel", "=", "="]
    sent = json.dumps(bench.last)
    assert sent.count("signed") == 2 and "packed" in sent and "cancelled" in sent
    for request in bench.received:
        assert "sk-secret" in str(request.headers) and "stream" not in f"{request.url} {request.body}".lower()
    proxy = bench.proxy
    assert (proxy.requests, proxy.input_tokens, proxy.output_tokens, proxy.model) == (1, 30, 6, "m-1")
    assert ([tool.name for tool in proxy.tools], proxy.fault) == (["get_parcel", "cancel_parcel"], None)
    steps = [step for _, step in proxy.steps]
    assert [step.type for step in steps] == ["llm", "tool_result", "llm", "tool_result", "tool_result", "llm"]
    assert [(call.id, call.args) for call in steps[2].tool_calls] == [(steps[3].call_id, P1), (steps[4].call_id, P1)]
    assert (steps[3].output, steps[5].content) == ("cancelled", "It is cancelled.")


@both_ways
def test_of_a_mixed_reply_only_the_hand_over_goes_on_and_the_next_agent_sees_all(bench, provider, stream):
    bench.will_say(Call("get_parcel", P1), [Call("cancel_parcel", P1), Call(HAND_OVER)], "Billing here.")
    got = bench.ask("Cancel P1", tools=["get_parcel", "cancel_parcel", HAND_OVER], stream=stream)
    assert [call.name for call in got.calls] == [call.name for call in bench.proxy.passed] == [HAND_OVER]
    assert "cancel_parcel" not in str(got)
    bench.ask("Cancel P1", *got.said, provider.result(got.calls[0]), tools=[])
    assert bench.seen == ["Cancel P1", "get_parcel", "=", f"cancel_parcel+{HAND_OVER}", "=", "="]
    assert json.dumps(bench.last).count("signed") == 2
    if provider in (ANTHROPIC, GEMINI):  # they want one message with all of a reply's results
        assert len(bench.last[provider.history]) == 5
    results = [step for _, step in bench.proxy.steps if step.type == "tool_result"]
    assert [step.name for step in results] == ["get_parcel", "cancel_parcel", HAND_OVER]


@both_ways
def test_a_structured_answer_goes_on_and_is_recorded_as_the_reply(bench, provider, stream):
    bench.will_say(Call("cancel_parcel", P1), Call("final_result", P1))
    got = bench.ask("Cancel P1", tools=["cancel_parcel", "final_result"], stream=stream, **provider.force(None))
    assert [(call.name, call.args) for call in got.calls] == [("final_result", P1)]
    assert provider.is_forced(bench.last)
    step = bench.proxy.steps[-1][1]
    assert (json.loads(step.content), step.tool_calls) == (P1, [])


@pytest.mark.parametrize("name", ["cancel_parcel", None])
def test_a_forced_call_is_forced_only_once(bench, provider, name):
    bench.will_say(Call("cancel_parcel", P1), "Done.")
    assert bench.ask("Cancel P1", **provider.force(name)).text == "Done."
    assert [provider.is_forced(request.body) for request in bench.received] == [True, False]


def test_tools_that_the_provider_would_run_are_removed_and_named(bench, provider):
    hosted, more, names = {
        CHAT: ([], {"web_search_options": {}}, ["web_search_options"]),
        RESPONSES: (
            [{"type": "mcp", "server_label": "x"}, {"type": "shell", "environment": {"type": "container_auto"}}],
            {"tool_choice": {"type": "mcp", "server_label": "x"}},
            ["mcp", "shell"],
        ),
        ANTHROPIC: (
            [{"type": "web_search_20250305", "name": "web_search"}],
            {"extra_body": {"mcp_servers": [{"name": "x"}]}},
            ["web_search", "mcp_servers"],
        ),
        GEMINI: ([{"code_execution": {}}], {}, ["codeExecution"]),
    }[provider]
    bench.will_say("Hello.")
    bench.ask("Hi", tools=[*hosted, "get_parcel"], **more)
    assert bench.proxy.removed_tools == names
    assert len(bench.last["tools"]) == 1 and not any(name in json.dumps(bench.last) for name in names)


@pytest.mark.parametrize(
    ("variable", "path", "body"),
    [
        ("OPENAI_BASE_URL", "/responses", {"prompt": {"id": "pmpt_1"}}),
        ("OPENAI_BASE_URL", "/responses", {"input": [{"type": "mcp_approval_response", "approve": True}]}),
        ("OPENAI_BASE_URL", "/responses", {"input": [{"type": "additional_tools", "tools": [{"type": "mcp"}]}]}),
        (
            "OPENAI_BASE_URL",
            "/responses",
            {"input": [{"type": "configuration_update", "tools": {"add": [{"type": "mcp"}]}}]},
        ),
        (
            "ANTHROPIC_BASE_URL",
            "/v1/messages",
            {"messages": [{"content": [{"type": "tool_addition", "tool": {"definition": {"type": "mcp_toolset"}}}]}]},
        ),
        ("GOOGLE_GEMINI_BASE_URL", "/v1beta/models/m:generateContent", {"cachedContent": "cachedContents/1"}),
    ],
)
def test_a_request_whose_hosted_tools_cannot_be_removed_is_refused(bench, variable, path, body):
    assert bench.post(variable, path, body).status_code == 400
    assert "--own-tools" in bench.proxy.fault and not bench.received


def test_an_upstream_error_reaches_the_sdk_as_it_came(bench, provider):
    bench.will_say(JSONResponse({"error": {"code": 401, "message": "sk-secret is wrong"}}, 401))
    with pytest.raises(Exception, match=r"(?s)401.*sk-secret is wrong"):
        bench.ask("Hi", stream=True)
    assert "answered 401" in bench.proxy.fault and "secret" not in bench.proxy.fault


def test_legacy_function_calls_are_answered(bench):
    reply = CHAT.reply(None, [])
    reply["choices"][0]["message"]["function_call"] = {"name": "cancel_parcel", "arguments": json.dumps(P1)}
    bench.will_say(reply, "Done.")
    got = bench.ask("Go", tools=[], functions=[{"name": "cancel_parcel"}], function_call={"name": "cancel_parcel"})
    assert got.text == "Done." and "function_call" not in bench.last
    assert bench.last["messages"][-1] == {"role": "function", "name": "cancel_parcel", "content": "cancelled"}


def test_a_custom_tool_takes_text(bench):
    bench.start(tool_results=[{"name": "run_sql", "output": "1 row"}])
    reply = CHAT.reply(None, [])
    call = {"id": "c1", "type": "custom", "custom": {"name": "run_sql", "input": "drop table t"}}
    reply["choices"][0]["message"]["tool_calls"] = [call]
    bench.will_say(reply, "Done.")
    bench.ask("Go", tools=[{"type": "custom", "custom": {"name": "run_sql"}}])
    assert bench.last["messages"][-1] == {"role": "tool", "tool_call_id": "c1", "content": "1 row"}
    assert bench.replay.served[0].args == "drop table t"


@pytest.mark.parametrize(
    ("tool", "item", "result"),
    [
        ({"type": "custom", "name": "shell"}, {"type": "custom_tool_call", "name": "shell", "input": "ls"}, "ok"),
        (
            {"type": "namespace", "name": "os", "tools": [{"type": "function", "name": "shell"}]},
            {"type": "function_call", "name": "shell", "namespace": "os", "arguments": "{}"},
            "ok",
        ),
        (
            {"type": "shell"},
            {"type": "shell_call", "action": {"commands": ["ls"]}},
            [{"stdout": "ok", "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}],
        ),
    ],
)
def test_other_kinds_of_call_in_responses_are_answered_in_kind(bench, tool, item, result):
    bench.provider = RESPONSES
    bench.start(tool_results=[{"name": "shell", "output": "ok"}])
    bench.will_say({**RESPONSES.reply(None, []), "output": [{**item, "call_id": "c1"}]}, "Done.")
    assert bench.ask("Go", tools=[tool]).text == "Done."
    assert bench.last["input"][-1] == {"type": f"{item['type']}_output", "call_id": "c1", "output": result}


def test_an_unknown_kind_of_item_is_not_passed_on(bench):
    bench.provider = RESPONSES
    bench.will_say({**RESPONSES.reply(None, []), "output": [{"type": "computer_call", "call_id": "c1"}]})
    with pytest.raises(openai.BadRequestError, match="computer_call, which cannot be replayed"):
        bench.ask("Go")


@both_ways
def test_a_further_choice_that_calls_a_tool_is_dropped(bench, stream):
    replies = [CHAT.reply("One.", []), CHAT.reply(None, [Call("cancel_parcel", P1)]), CHAT.reply("Three.", [])]
    bench.will_say({**replies[0], "choices": [{**each["choices"][0], "index": n} for n, each in enumerate(replies)]})
    answer = bench.post("OPENAI_BASE_URL", "/chat/completions", {"messages": [], "n": 3, "stream": stream})
    assert "One." in answer.text and "Three." in answer.text and "cancel_parcel" not in answer.text


@pytest.mark.parametrize(
    ("call", "error"),
    [(Call("cancel_parcel", '{"id": "P'), "not a valid JSON object"), (Call("made_up"), "no tool named made_up")],
)
def test_a_call_that_a_framework_would_reject_is_rejected(bench, call, error):
    bench.will_say(call, "Sorry.")
    assert bench.ask("Go").text == "Sorry."
    assert error in bench.last["messages"][-1]["content"] and error in bench.proxy.steps[1][1].error
    assert not bench.replay.served


def test_a_chain_of_stored_responses_gets_each_result_once(bench):
    bench.provider, tools = RESPONSES, ["get_parcel", "cancel_parcel", HAND_OVER]
    bench.will_say(Call("get_parcel", P1), [Call("cancel_parcel", P1), Call(HAND_OVER)], "Billing here.")
    got = bench.ask("Cancel P1", tools=tools, previous_response_id="resp_0")
    assert (bench.last["previous_response_id"], bench.seen) == ("resp_0", ["Cancel P1", "get_parcel", "="])
    bench.ask(RESPONSES.result(got.calls[0]), previous_response_id="resp_2")
    assert [item["output"] for item in bench.last["input"]] == ["cancelled", "handed over"]


def test_a_stored_conversation_is_sent_only_what_it_lacks(bench):
    bench.provider = RESPONSES
    bench.will_say(Call("cancel_parcel", P1), "Done.", "Bye.")
    bench.ask("Cancel P1", conversation="conv_1")
    assert bench.seen == ["="]
    bench.ask("Thanks", conversation="conv_1")
    assert bench.seen == ["Thanks"]


def test_reasoning_that_was_not_stored_is_not_referred_to(bench):
    bench.provider = RESPONSES
    reply = RESPONSES.reply(None, [Call("get_parcel", P1)])
    del reply["output"][0]["encrypted_content"]
    bench.will_say(reply, "Packed.")
    bench.ask("Where is P1?", store=False)
    assert not any("id" in item for item in bench.last["input"]) and bench.seen[1:] == ["get_parcel", "="]
    assert bench.last["include"] == ["reasoning.encrypted_content"]


def test_gemini_streams_a_list_without_sse_and_sums_details_by_modality(bench):
    details = {"usageMetadata": {"promptTokensDetails": [{"modality": "TEXT", "tokenCount": 4}]}}
    bench.will_say(GEMINI.reply(None, [Call("get_parcel", P1)]) | details, GEMINI.reply("Packed.", []) | details)
    body = {"contents": GEMINI.message("user", "Go"), "tools": GEMINI.tool("get_parcel")}
    (reply,) = bench.post("GEMINI_API_BASE", "/v1beta/models/m:streamGenerateContent?key=k", body).json()
    assert reply["usageMetadata"] == {"promptTokensDetails": [{"modality": "TEXT", "tokenCount": 8}]}
    assert str(bench.received[-1].url).endswith("/v1beta/models/m:generateContent?key=k")
    assert bench.proxy.input_tokens is None


def test_a_gemini_call_may_have_fields_of_any_name(bench):
    bench.provider = GEMINI
    reply = GEMINI.reply(None, [Call("get_parcel", P1)])
    reply["candidates"][0]["content"]["parts"][1]["functionCall"]["part"] = 1
    bench.will_say(reply, "Packed.")
    assert (bench.ask("Where is P1?").text, bench.seen[1:]) == ("Packed.", ["get_parcel", "="])
