"""How a conversation is laid out, and compared with a good one."""

from miner.grading.transcript import transcribe
from miner.grading.trials import from_record
from miner.mining.findings import signals_of
from miner.queue.transcripts import read_transcript
from miner.web.transcript import compare_tools, lay_out_turns, turn_part
from schemas.scenario import Scenario
from tests.miner.web import shop


def test_a_tool_that_kept_failing(empty):
    calls = [("lookup", {}, "ok"), *[("track", {"id": 1}, RuntimeError("timed out"))] * 3]
    turns = read_transcript(empty, shop.add_case(empty, "loop", calls=calls).case_id).turns

    assert compare_tools(turns, ["lookup"]) == [("lookup", "both", 1), ("track", "only_here", 3)]
    assert compare_tools(turns, ["track", "tell"]) == [
        ("lookup", "only_here", 1),
        ("track", "failed_here", 1),
        ("tell", "only_good", 1),
    ]
    [view] = lay_out_turns(turns, signals_of(empty, turns))
    assert [item.number for item in view.items for signal in item.signals if signal.name == "tool_error"] == [3]


def test_a_trial_is_shown_with_the_results_that_were_graded():
    ask = {"type": "llm", "tool_calls": [{"name": "refund", "args": {}}]}
    steps = [
        *(ask, {"type": "tool_result", "name": "refund", "error": "declined"}),
        *(ask, {"type": "tool_result", "name": "refund", "output": "ok"}),
        {"type": "tool_result", "name": "notify", "output": "sent"},
    ]
    trial = from_record({"scenario_id": "s", "steps": steps})

    [view] = lay_out_turns(trial.turns)

    expected = [("refund", "declined"), ("refund", "ok"), ("notify", "sent")]
    assert [(item.call.name, item.result.error or item.result.output) for item in view.items] == expected
    graded = transcribe(Scenario(id="s", input="hi"), trial).calls
    assert [(call.name, call.result.error or call.result.output) for call in graded] == expected
    assert [turn_part(trial.turns[0], "result", number) for number in range(3)] == ["declined", "ok", "sent"]
