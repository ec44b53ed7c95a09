"""Objects written with `repr`, and DSPy, whose model calls are such objects. Its real prompts are not ours to ship."""

import json

import pytest

from collector.messages.reprs import parse_repr
from collector.messages.values import MAX_REPR_CHARS
from tests.support.spans import calls_of, only, span


@pytest.mark.parametrize(
    ("source", "fields"),
    [
        ("Call(name='get', input={'n': -1, 'all': True})", {"name": "get", "input": {"n": -1, "all": True}}),
        ("Reply(\n  parts=(Text(text='a'), Text(text=None)),\n)", {"parts": [{"text": "a"}, {"text": None}]}),
        ("Reply(id='r', raw=<dict: 11 keys>, n=1)", {"id": "r", "raw": None, "n": 1}),
        ("Reply(text='a=<b>, c')", {"text": "a=<b>, c"}),
        ("Reply(text='\\ud83e')", {"text": "\ufffd"}),
    ],
)
def test_a_repr_is_its_named_fields(source, fields):
    assert parse_repr(source) == fields


@pytest.mark.parametrize(
    "source",
    [
        "",
        "Hello there",
        "{'a': 1}",
        "Reply(text='cut sho",
        "Reply(raw=b'a')",
        "Reply(n=one)",
        "A(a=" * 5000 + ")" * 5000,
    ],
    ids=lambda source: source[:20],
)
def test_other_text_is_no_repr(source):
    assert parse_repr(source) is None


def test_a_repr_over_the_limit_is_not_parsed():
    assert parse_repr(f"Reply(text='{'a' * MAX_REPR_CHARS}')") is None


def test_a_repr_is_never_run(tmp_path):
    assert parse_repr(f"Reply(file=open({str(tmp_path / 'made')!r}, 'w'))") == {"file": {}}
    assert not (tmp_path / "made").exists()


def dspy(name, kind, given, returned, at, **more):
    attributes = {"openinference.span.kind": kind, "input.value": json.dumps(given)}
    attributes["output.value"] = returned and json.dumps(returned)
    return span(name, attributes, at, scope="openinference.instrumentation.dspy", **more)


def model_call(number, tool, args, **more):
    request = (
        "Request(model='openai/gpt-4o-mini', system='Be a librarian.', "
        "messages=(Message(role='user', parts=(TextPart(text='<q>\\nIs Kim in?\\n</q>', type='text'),)),),"
        "tools=(FunctionTool(name='find', description='Finds a book.', parameters={'type': 'object'}),))"
    )
    response = tool and (
        f"Response(\n    message=Message(role='assistant', parts=(ToolCallPart(id='c{number}', name={tool!r}, "
        f"input={args!r}, type='tool_call'),)),\n    model='gpt-4o-mini',\n    finish_reason='tool_call',\n"
        f"    usage=Usage(input_tokens=70, output_tokens=9), id='r{number}', provider_data=<dict: 11 keys>,\n)"
    )
    at = (2 * number, 2 * number + 1)
    return dspy(f"lm{number}", "LLM", {"prompt": request}, response, at, under="react", **more)


QUESTION = {"input_args": {"question": "Is Kim in?"}}
FIND = dspy("find.__call__", "TOOL", {"kwargs": {"title": "Kim"}}, {"copies": 2}, (1, 2), under="react")


def test_dspy_answers_through_a_tool_which_is_no_step():
    answer = {"answer": "Two copies."}
    run = only(
        dspy("react", "CHAIN", QUESTION, answer, (0, 5)),
        model_call(0, "find", {"title": "Kim"}),
        FIND,
        model_call(1, "submit", answer),
        dspy("submit.__call__", "TOOL", {"kwargs": answer}, answer, (3, 4), under="react"),
    )
    assert (run.user_message, run.final_response, run.outcome) == ("Is Kim in?", "Two copies.", "success")
    assert calls_of(run) == [("find", {"title": "Kim"}, {"copies": 2}, None)]
    assert (run.input_tokens, run.output_tokens, run.response_ids) == (140, 18, ["r0", "r1"])
    assert (run.system_prompt, [tool.name for tool in run.tools]) == ("Be a librarian.", ["find"])


def test_dspy_keeps_its_steps_when_the_model_fails():
    run = only(
        dspy("react", "CHAIN", QUESTION, None, (0, 5), error="the model is down"),
        model_call(0, "find", {"title": "Kim"}),
        FIND,
        model_call(1, None, None, error="the model is down"),
    )
    assert (run.crashed, run.error, run.llm_calls, run.input_tokens) == (True, "the model is down", 2, 70)
    assert calls_of(run) == [("find", {"title": "Kim"}, {"copies": 2}, None)]
