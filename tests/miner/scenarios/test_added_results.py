import pytest
import yaml

from miner.scenarios.added_results import add_results, carry_added, without_added
from schemas.errors import FailmineError
from schemas.replay import RecordedResult

FIRST = RecordedResult(name="get_book", args={"isbn": "1"}, output={"blurb": "One line.\n\n# Another line."})
SECOND = RecordedResult(name="get_book", args={"isbn": "2"}, output=[])
BARE = "id: s\n# a remark\ninput: |\n  Hello\n"
WITH_RESULTS = "id: s\ninput: Hello\ntool_results:\n- {name: get_book, args: {isbn: '2'}, output: own}\n"


def results(scenario):
    return [RecordedResult(**result) for result in scenario["tool_results"]]


@pytest.mark.parametrize("text", [BARE, WITH_RESULTS])
def test_results_can_be_added_twice_and_taken_out_without_a_trace(text):
    added = add_results(add_results(text, "s", [FIRST]), "s", [SECOND])
    assert results(yaml.safe_load(added))[:2] == [SECOND, FIRST]
    assert without_added(added) == text


def test_only_the_named_scenario_of_a_list_gains_them():
    one, other = yaml.safe_load(add_results("- id: r\n  input: a\n- id: s\n  input: b\n", "s", [FIRST]))
    assert (one, results(other), other["input"]) == ({"id": "r", "input": "a"}, [FIRST], "b")


def test_a_new_text_keeps_what_was_added_unless_it_answers_that_call_itself():
    carried = carry_added(add_results(BARE, "s", [FIRST, SECOND]), WITH_RESULTS)
    assert [result.output for result in results(yaml.safe_load(carried))] == [FIRST.output, "own"]


def test_flow_style_is_refused():
    with pytest.raises(FailmineError, match="block style"):
        add_results('{"id": "s", "input": "a"}', "s", [FIRST])
