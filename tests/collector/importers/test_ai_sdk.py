import csv
import io
import json

import pytest

from collector.store import queries
from tests.collector.importers.exported import imported
from tests.support.imported import read_runs
from tests.support.stored import runs

STEP = {"type": "step-start"}


def text(words):
    return {"type": "text", "text": words}


def tool(name, state, **more):
    return {"type": f"tool-{name}", "toolCallId": name, "state": state, "input": {"city": "Oslo"}, **more}


def message(role, *parts, **more):
    return {"id": role, "role": role, "parts": list(parts), **more}


def results(run):
    return [(step.name, step.output, step.error) for step in run.steps if step.type == "tool_result"]


ASK = message("user", text("Weather?"))
NAMES = {"toolCallId": "c", "toolName": "weather"}
INVOCATION = {**NAMES, "state": "result", "step": 0, "args": {"city": "Oslo"}, "result": {"degrees": 3}}
FOUND = tool("weather", "output-available", output={"degrees": 3})
FORMS = {
    "steps": [ASK, message("assistant", STEP, {"type": "reasoning", "text": "Hm"}, FOUND, STEP, text("Cold."))],
    "no marks": [ASK, message("assistant", FOUND, {"type": "source-url", "url": "https://a.test"}, text("Cold."))],
    "hosted": [ASK, message("assistant", STEP, FOUND | {"providerExecuted": True}, text("Cold."))],
    "dynamic": [ASK, message("assistant", STEP, FOUND | {"type": "dynamic-tool", **NAMES}, STEP, text("Cold."))],
    "v4 parts": [ASK, message("assistant", {"type": "tool-invocation", "toolInvocation": INVOCATION}, text("Cold."))],
    "v4": [
        {"role": "user", "content": "Weather?"},
        {"role": "assistant", "content": "Cold.", "toolInvocations": [INVOCATION]},
    ],
    "model messages": [
        {"role": "user", "content": "Weather?"},
        {"role": "assistant", "content": [{"type": "tool-call", **NAMES, "input": {"city": "Oslo"}}]},
        {"role": "tool", "content": [{"type": "tool-approval-response", "approvalId": "a", "approved": True}]},
        {
            "role": "tool",
            "content": [{"type": "tool-result", **NAMES, "output": {"type": "json", "value": {"degrees": 3}}}],
        },
        {"role": "assistant", "content": "Cold."},
    ],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same(write, form):
    [run] = read_runs(write(json.dumps(FORMS[form], indent=1)))
    assert (run.user_message, run.final_response, run.llm_calls) == ("Weather?", "Cold.", 2)
    assert (run.steps[0].content, run.steps[0].tool_calls[0].args) == (None, {"city": "Oslo"})
    assert results(run) == [("weather", {"degrees": 3}, None)]


def test_the_states_of_a_call(write):
    parts = [
        tool("broken", "output-error", errorText="no such city"),
        tool("denied", "output-denied", approval={"id": "a", "approved": False, "reason": "Too dear."}),
        tool("waiting", "approval-requested", approval={"id": "b"}),
        tool("cut", "input-streaming"),
    ]
    picture = {"type": "file", "mediaType": "image/png", "url": "data:image/png;base64,AAAA"}
    messages = [message("user", text("Book"), picture), message("assistant", STEP, *parts)]
    [run] = read_runs(write([{"chatId": "c1", "messages": messages}]))
    assert (run.conversation_id, run.user_message) == ("c1", "Book\n[image]")
    assert [call.name for call in run.steps[0].tool_calls] == ["broken", "denied", "waiting"]
    assert [error for _, _, error in results(run)] == ["no such city", "Tool call execution denied. Too dear."]


def as_csv(rows):
    table = io.StringIO()
    writer = csv.DictWriter(table, rows[0])
    writer.writeheader()
    writer.writerows({key: it if isinstance(it, str) else json.dumps(it) for key, it in row.items()} for row in rows)
    return table.getvalue()


@pytest.mark.parametrize(("saved", "suffix"), [(json.dumps, "json"), (as_csv, "csv")])
def test_the_templates_rows_in_any_order_with_their_votes(store, write, collector, saved, suffix):
    spoken = [("user", "One"), ("assistant", "1"), ("user", "Two"), ("assistant", "2")]
    rows = [
        message(role, text(words), id=f"m{n}", chatId="c1", attachments=[], createdAt=f"2026-03-01 10:00:0{n}")
        for n, (role, words) in enumerate(spoken)
    ]
    votes = [
        {"chatId": "c1", "messageId": "m1", "isUpvoted": "f"},
        {"chatId": "c1", "messageId": "m3", "isUpvoted": True},
    ]
    collector("import", write(saved(votes), f"votes.{suffix}"), write(saved(rows[::-1]), f"messages.{suffix}"))
    asked = {run.id: run.user_message for run in runs(store)}
    found = {(asked[it.trajectory_id], it.polarity, it.rater) for it in queries.feedback_on(store, list(asked))}
    assert found == {("One", "negative", "user"), ("Two", "positive", "user")}


def test_rows_of_openais_messages_keep_their_calls(write):
    call = {"id": "c", "function": {"name": "weather", "arguments": "{}"}}
    rows = [
        {"role": "user", "content": "Weather?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "content": "cold", "tool_call_id": "c"},
        {"role": "assistant", "content": "Cold."},
    ]
    [run] = read_runs(write([row | {"chat_id": "c1"} for row in rows]))
    assert (results(run), run.final_response) == ([("weather", "cold", None)], "Cold.")


def test_calls_that_have_no_role_cost_only_their_chat(store, write):
    asked, call = message("user", text("Weather?")), {"id": "c", "function": {"name": "weather", "arguments": "{}"}}
    chats = [{"messages": [asked, reply]} for reply in ({"tool_calls": [call]}, message("assistant", text("Cold.")))]
    turns, [reason] = imported(store, write(chats))
    assert [turn.final_response for turn in turns] == ["Cold."] and "role" in reason
