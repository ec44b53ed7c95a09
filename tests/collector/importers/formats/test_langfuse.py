import csv
import io
import json

import pytest
from pydantic.alias_generators import to_snake

from collector.feedback.vendors.langfuse import Score
from collector.store import queries
from schemas.selection import Selection
from tests.collector.importers.exported import imported

TRACE = "7d" * 16
ASK, DONE = "Is the ferry on time?", "It leaves at six."
USER = {"role": "user", "content": ASK}
CALL = {"id": "c1", "type": "function", "function": {"name": "timetable", "arguments": '{"line": 4}'}}
ASKS = {"role": "assistant", "content": "", "additional_kwargs": {"tool_calls": [CALL]}}
RESULT = {"role": "timetable", "content": "18:00", "additional_kwargs": {}}
HEAD = {
    "id": TRACE,
    "timestamp": "2026-03-02T10:00:00.000Z",
    "name": "harbour",
    "userId": "u1",
    "sessionId": "s1",
    "release": "v3",
    "bookmarked": False,
    "input": json.dumps(ASK),
    "output": DONE,
}


def observation(second, kind, given, returned, **more):
    times = {"startTime": f"2026-03-02T10:00:0{second}.000Z", "endTime": f"2026-03-02T10:00:0{second}.500Z"}
    ids = {"id": f"{second:016x}", "traceId": TRACE, "parentObservationId": None}
    return ids | times | {"type": kind, "name": "step", "level": "DEFAULT", "input": given, "output": returned} | more


def score(key, data_type="CATEGORICAL", value=0, words=None, source="API", name="user-feedback"):
    verdict = {"dataType": data_type, "value": value, "stringValue": words, "source": source, "name": name}
    return {"id": key, "traceId": TRACE, "observationId": None, "timestamp": "2026-03-02T10:01:00.000Z"} | verdict


METERED = {"model": "gpt-4o", "usageDetails": {"input": 6, "input_cache_read": 4, "output": 2}}
STEPS = [
    observation(1, "GENERATION", [USER], ASKS, **METERED),
    observation(3, "GENERATION", [USER, ASKS, RESULT], DONE, **METERED),
]
DOWN = score("down", words="thumbs_down")


def table(rows):
    out = io.StringIO()
    writer = csv.DictWriter(out, list(rows[0]))
    writer.writeheader()
    writer.writerows({k: json.dumps(v) if isinstance(v, dict | list) else v for k, v in row.items()} for row in rows)
    return out.getvalue()


def snake(rows):
    return [{to_snake(key): value for key, value in row.items()} for row in rows]


BARE = [step | {"input": None, "output": None} for step in STEPS]
WITH_TRACE = [step | {"userId": "u1", "sessionId": "s1", "release": "v3"} for step in STEPS]
FORMS = {
    "old download": [[{"trace": HEAD | {"observations": BARE, "scores": [DOWN]}, "observations": STEPS}]],
    "new download": [[{"observations": WITH_TRACE, "scores": [DOWN]}]],
    "python client": [snake([HEAD | {"observations": snake(STEPS), "scores": snake([DOWN])}])],
    "pages": [[{"data": rows, "meta": {}}] for rows in ([DOWN], STEPS, [HEAD | {"observations": ["x"]}])],
    "tables": [table(STEPS), table([HEAD]), table([DOWN])],
    "blob storage": [table(snake([DOWN])), snake([HEAD]), table(snake(STEPS))],
    "score columns": [table([HEAD | {"tags": ["bad"], "user-feedback": ["False"], "tone": ["good"]}]), STEPS],
}


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_turn(imported_turns, form):
    [turn] = imported_turns(*FORMS[form])
    asked, result, _ = turn.steps
    assert (turn.user_message, turn.final_response, turn.user_feedback) == (ASK, DONE, "negative")
    assert (turn.conversation_id, turn.user_id, turn.agent_version) == ("s1", "u1", "v3")
    assert (turn.llm_calls, turn.input_tokens, turn.output_tokens) == (2, 20, 4)
    assert (asked.tool_calls[0].args, result.name, result.output) == ({"line": 4}, "timetable", "18:00")


def test_a_table_of_traces_alone_gives_turns_and_text_ids_find_their_scores(imported_turns):
    [turn] = imported_turns(table([HEAD | {"id": "chat-7"}]), [DOWN | {"traceId": "chat-7"}])
    assert (turn.user_message, turn.final_response, turn.user_feedback) == (ASK, DONE, "negative")
    assert (turn.llm_calls, turn.duration_ms) == (None, None)


def test_another_librarys_spans_are_read_by_its_dialect(imported_turns):
    def sent(second, kind, operation, given, returned, parent, **attributes):
        metadata = {
            "attributes": {"ai.operationId": operation, **attributes},
            "resourceAttributes.service.name": "port",
        }
        return observation(second, kind, given, returned, metadata=metadata, parentObservationId=f"{parent:016x}")

    calls = [{"toolCallId": "c1", "toolName": "timetable", "input": '{"line": 4}'}]
    steps = [
        observation(1, "GENERATION", ASK, None),
        sent(2, "GENERATION", "ai.generateText", {"prompt": ASK}, calls, 1),
        sent(3, "GENERATION", "ai.generateText.doGenerate", [USER], calls, 2),
        sent(4, "SPAN", "ai.toolCall", {"line": 4}, None, 2, **{"ai.toolCall.name": "timetable"})
        | {"level": "ERROR", "statusMessage": "No such line"},
    ]
    steps[0]["metadata"] = {"resourceAttributes": {"service.name": "port"}}
    [turn] = imported_turns(steps)
    asked, result = turn.steps
    assert (turn.service, turn.llm_calls, turn.user_message) == ("port", 1, ASK)
    assert (asked.tool_calls[0].name, result.error) == ("timetable", "No such line")


def test_calls_that_were_kept_as_text_are_calls(imported_turns):
    asks = {"role": "assistant", "content": json.dumps([dict(sorted(CALL.items()))])}
    told = [USER, asks | {"role": "tool"}, {"role": "tool", "content": "18:00"}]
    [turn] = imported_turns([STEPS[0] | {"output": [asks]}, STEPS[1] | {"input": told}])
    assert (turn.steps[0].tool_calls[0].args, turn.steps[1].output) == ({"line": 4}, "18:00")


@pytest.mark.parametrize("head", [[], [HEAD]])
def test_a_root_that_failed_is_a_crash(imported_turns, head):
    root = observation(9, "SPAN", ASK, None, level="ERROR", statusMessage="Timed out")
    [turn] = imported_turns([*head, root, *(step | {"parentObservationId": root["id"]} for step in STEPS)])
    assert turn.error == "Timed out" and "root_span" not in turn.missing


def test_a_bad_observation_or_score_costs_nothing_else(store, write, collector):
    steps = [*STEPS, observation(5, "SPAN", None, None, startTime=None)]
    done = collector(
        "import", write([HEAD | {"observations": steps, "scores": [score("x", value=None), DOWN]}]), status=2
    )
    [turn] = queries.trajectories(store, Selection())
    assert "no start_time" in done.output and "a score" in done.output
    assert (turn.llm_calls, turn.user_feedback) == (2, "negative")


@pytest.mark.parametrize("command", ["import", "feedback"])
def test_a_table_of_scores_gives_the_votes_that_were_sent(store, imported_turns, write, collector, command):
    [turn] = imported_turns([HEAD])
    rows = {
        "thumbs_up": score("a", words="thumbs_up"),
        1: score("b", "BOOLEAN", 1, "True", name="liked"),
        0: score("c", "NUMERIC", 0, source="EVAL", name="rating"),
        "At seven.": score("d", "CORRECTION", 0, "At seven.", name="output"),
    }
    collector(command, write(table(list(rows.values())), "scores.csv"))
    votes = queries.feedback_on(store, [turn.id])
    live = [Score(**row | {"value": value}).as_feedback(votes[0].received_at) for value, row in rows.items()]
    assert [vote.model_dump(include=set(type(live[0]).model_fields)) for vote in votes] == [
        vote.model_dump() for vote in live
    ]
    assert [(vote.polarity, vote.rater) for vote in votes[:3]] == [("positive", "user")] * 2 + [(None, "judge")]


def test_a_spreadsheets_decimal_comma_is_read_and_other_text_is_no_number(store, imported_turns, write, collector):
    [turn] = imported_turns([HEAD])
    done = collector("import", write(table([score("a", "NUMERIC", "0,5"), score("b", "NUMERIC", "#REF!")])), status=2)
    assert [vote.value for vote in queries.feedback_on(store, [turn.id])] == [0.5] and "#REF!" in done.output


def test_a_trace_with_only_empty_cells_costs_only_itself(store, write):
    turns, reasons = imported(store, write([dict.fromkeys(HEAD, "NaN"), HEAD]))
    assert ([turn.user_message for turn in turns], reasons) == ([ASK], ["it has no id"])
