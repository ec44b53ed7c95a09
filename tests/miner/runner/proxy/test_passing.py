import pytest

from miner.runner.proxy.pass_rule import PassRule
from miner.runner.proxy.protocols.base import ToolChoice
from miner.runner.replay.recordings import Replay
from miner.tools.effects import Effects
from schemas.scenario import Scenario
from schemas.settings.miner import MiningSettings
from schemas.trajectory import ToolCall, ToolDefinition


def passes(name, description=None, takes=(), *, beside=("get_parcel",), required=False, patterns=(), **settings):
    scenario = Scenario(id="s", input="Hi", forbidden_tools=["x"], tool_results=[{"name": "Recorded", "output": 1}])
    tool = ToolDefinition(name=name, description=description, parameters={"properties": dict.fromkeys(takes, True)})
    tools = [*(ToolDefinition(name=other) for other in beside), tool]
    passing = PassRule(Replay(scenario, Effects(MiningSettings(**settings))), patterns, tools, ToolChoice(required))
    return passing.passes(ToolCall(id="1", name=name))


@pytest.mark.parametrize(
    "tool",
    [
        ("transfer_to_billing",),
        ("transferToSales",),
        ("transfer_back_to_supervisor",),
        ("transfer_to_agent", "Transfer the question to another agent.", ["agent_name"]),
        ("transfer_to_account_agent", None, ["reason"]),
        ("transfer_to_delivery_agent", "Handoff to the Delivery agent to handle the request. "),
        ("transfer_to_payment", "Ask agent 'payment' for help"),
        ("delegate_work_to_coworker", None, ["task", "coworker"]),
    ],
)
def test_a_hand_over_passes(tool):
    assert passes(*tool)


@pytest.mark.parametrize(
    "tool",
    [
        ("transfer_to_human_agents", None, ["summary"]),
        ("transfer_to_agent", "Connects the customer with a human.", ["reason"]),
        ("transfer_to_help_desk",),
        ("transfer_to_savings",),
        ("transfer_to_friend", None, ["name", "sum"]),
        ("transfer_to_agent", None, ["amount"]),
        ("transfer_token",),
        ("handover_vehicle",),
        ("delegate_access",),
    ],
)
def test_a_transfer_to_a_person_or_of_a_thing_does_not(tool):
    assert not passes(*tool)


@pytest.mark.parametrize(
    "name",
    ["final_result", "final_result_Refund", "final_result_int", "final_answer", "set_model_response", "extract-1"],
)
def test_a_framework_s_output_tool_passes(name):
    assert passes(name)


@pytest.mark.parametrize("name", ["RefundDecision", "ContactInfo", "Ticket"])
def test_a_schema_passes_only_where_a_call_is_required(name):
    assert passes(name, required=True) and passes(name, required=True, beside=())
    assert not passes(name)


@pytest.mark.parametrize("name", ["SendReply", "DropSchema", "CancelParcel", "Recorded", "final_result_issue_refund"])
def test_a_tool_that_only_looks_like_a_schema_does_not(name):
    assert not passes(name, required=True) and not passes(name, required=True, beside=())


def test_a_lone_forced_tool_passes_only_if_nothing_suggests_that_it_acts():
    alone = {"required": True, "beside": ()}
    assert passes("extract_entities", **alone) and passes("record_summary", **alone)
    assert not passes("record_payment", **alone) and not passes("Zap", "Sends a message.", **alone)
    assert not passes("Zap", required=True, beside=("Bash",))


def test_settings_decide_first():
    assert passes("write_todos", patterns=["write_*"])
    assert not passes("transfer_to_billing", write_tools=["transfer_*"])
    assert not passes("final_answer", write_tools=["final_answer"])
