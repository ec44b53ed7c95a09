from miner.tools.free_text import free_text_keys
from schemas.trajectory import ToolDefinition


def test_prose_is_told_by_its_name_or_its_length():
    args = {"order_id": "7", "refundReason": "broken", "why": "it came late and the box was crushed", "amount": 3}
    assert free_text_keys(args) == {"refundReason", "why"}


def test_ids_commands_and_choices_are_never_prose():
    tool = ToolDefinition(name="cancel", parameters={"properties": {"reason": {"enum": ["no longer needed"]}}})
    args = {"reason": "no longer needed", "message_id": "m1", "command": "grep -r -n -i -w -l todo src tests"}
    assert free_text_keys(args, tool) == set()
