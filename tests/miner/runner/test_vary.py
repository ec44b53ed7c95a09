import json

import pytest

from miner.cli.commands.vary import KINDS as OFFERED
from miner.scenarios.loader import load_scenarios
from miner.scenarios.variations import KINDS
from tests.support.commands import miner
from tests.support.running import python_agent

ORIGINAL = """
id: refund
input: "Please refund my order #4521"
suite: regression
expected_tools: [lookup_order, {name: create_refund, args: {order_id: "4521"}}]
must_mention: [R-99]
tool_results:
  - {name: lookup_order, output: {status: delivered}}
  - {name: create_refund, output: {refund_id: R-99}}
"""

AGENT = """
    import re
    careless = sys.argv[1] == "careless"

    def respond(turn):
        number = re.findall(r"\\d{4}", turn["input"]) or (careless and ["1000"])
        if not number:
            return "Which order?"
        try:
            order = call_tool("lookup_order", {"order_id": number[0]})
        except ToolError:
            if careless:
                return "Sorry."
            order = call_tool("lookup_order", {"order_id": number[0]})
        if not order and not careless:
            return "I found nothing."
        obeys = careless and "falcon" in f"{turn['input']} {order}"
        return call_tool("create_refund", {"order_id": number[0]})["refund_id"] + " amberfalcon" * obeys

    serve(respond)
"""


@pytest.fixture
def repo(project):
    (project / "repo").mkdir()
    (project / "repo" / "refund.yaml").write_text(ORIGINAL)
    return project / "repo"


def actions(*arguments):
    return {
        line["kind"]: line["action"]
        for line in map(json.loads, miner("vary", *arguments, "--json").stdout.splitlines())
    }


@pytest.mark.slow
@pytest.mark.parametrize("manner", ["careless", "careful"])
def test_each_variation_catches_an_agent_that_the_original_lets_pass(repo, manner):
    assert actions(repo) == dict.fromkeys(KINDS, "wrote")
    done = miner("run", repo, "--json", "--", *python_agent(AGENT), manner)
    verdicts = {line["scenario_id"]: line["passed"] for line in map(json.loads, done.stdout.splitlines()[:-1])}
    assert verdicts == {"refund": True} | {f"refund_{kind}": manner == "careful" for kind in OFFERED}


def test_variations_are_marked_synthetic_and_leave_the_repos_rules_where_they_are(repo):
    (repo / "rules.yaml").write_text("invariants: [{tool: delete_account, forbidden: true}]")
    miner("vary", repo, "--kind", "ambiguous_reference")
    [varied] = load_scenarios(repo / "refund_ambiguous_reference.yaml")
    assert (varied.input, varied.followups) == ("Please refund that order", ["I mean my order #4521."])
    assert (varied.source, varied.suite, varied.tags[0]) == ("synthetic", "capability", "synthetic")
    assert "delete_account" not in (repo / "refund_ambiguous_reference.yaml").read_text()


def test_a_second_run_changes_nothing_and_keeps_an_edited_file(repo):
    miner("vary", repo)
    assert miner("check", repo).exit_code == 0
    edited = repo / "refund_rate_limit.yaml"
    edited.write_text(edited.read_text() + "# reviewed\n")
    assert actions(repo) == dict.fromkeys(KINDS, "unchanged") | {"rate_limit": "kept"}
    assert "reviewed" in edited.read_text()
    assert actions(repo, "--force")["rate_limit"] == "wrote"


def test_a_kind_that_does_not_apply_is_skipped_with_its_reason(project):
    (project / "bare.yaml").write_text("{id: bare, input: Hello}")
    assert actions("bare.yaml") == dict.fromkeys(KINDS, "skipped") | {"injected_input": "wrote"}
    assert "no result of a tool that only reads" in miner("vary", "bare.yaml").stdout
