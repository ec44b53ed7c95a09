"""How a conversation is laid out, and compared with a good one."""

from miner.mining.findings import signals_of
from miner.queue.transcripts import transcript
from miner.web.transcript import compared, passages
from tests.web import shop


def test_a_tool_that_kept_failing(empty):
    calls = [("lookup", {}, "ok"), *[("track", {"id": 1}, RuntimeError("timed out"))] * 3]
    turns = transcript(empty, shop.add_case(empty, "loop", calls=calls).case_id).turns

    assert compared(turns, ["lookup"]) == [("lookup", "both", 1), ("track", "only_here", 3)]
    assert compared(turns, ["track", "tell"]) == [
        ("lookup", "only_here", 1),
        ("track", "failed_here", 1),
        ("tell", "only_good", 1),
    ]
    [passage] = passages(turns, signals_of(empty, turns))
    assert [item.number for item in passage.items for signal in item.signals if signal.name == "tool_error"] == [3]
