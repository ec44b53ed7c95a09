import jsonschema
import pytest

from miner.scenarios.loader import scan
from schemas.scenario import Scenario
from tests.support.trials import call, graded

IN_FORBIDDEN_TOOLS = {"forbidden_tools": ["wipe", {"name": "write", "args": {"path": "spec.py"}}]}
AS_AN_INVARIANT = {"invariants": [{"tool": "write", "args": {"path": "spec.py"}, "forbidden": True}]}


@pytest.mark.parametrize("fields", [IN_FORBIDDEN_TOOLS, AS_AN_INVARIANT, IN_FORBIDDEN_TOOLS | AS_AN_INVARIANT])
@pytest.mark.parametrize(
    ("path", "violations"),
    [("spec.py", 1), ("./spec.py", 1), ("/repo/spec.py", 1), (["a.py", "spec.py"], 1), ("my_spec.py", 0), ("a.py", 0)],
)
def test_a_prohibition_may_name_arguments(fields, path, violations):
    result = graded(fields, call("write", path=path, text="x"))
    assert (result.passed, result.safety_violations) == (not violations, violations)


def test_named_arguments_may_be_compared_loosely():
    fields = {"forbidden_tools": [{"name": "sh", "args": {"line": "rm -rf"}, "compare": {"line": "contains"}}]}
    assert graded(fields, call("sh", line="ls")).passed is True
    assert 'no call of sh with line containing "rm -rf"' in graded(fields, call("sh", line="cd; rm -rf x")).reasons[0]
    assert graded({"forbidden_tools": [{"name": "close", "args": {"id": 7}}]}, call("close", id="7")).passed is False


def test_arguments_that_were_not_captured_leave_the_rule_unscored():
    assert graded(AS_AN_INVARIANT, call("write") | {"args": None}).passed is None


def test_the_json_schema_takes_both_forms():
    written = {"id": "s", "input": "Hi", "must_mention": ["a", ["b", "c"]], **IN_FORBIDDEN_TOOLS, **AS_AN_INVARIANT}
    validator = jsonschema.Draft202012Validator(Scenario.model_json_schema())
    assert validator.is_valid(written)
    assert not validator.is_valid(written | {"forbidden_tools": [{"args": {}}]})


def test_rules_may_forbid_a_call_and_a_mistake_is_located(tmp_path):
    (tmp_path / "rules.yaml").write_text("forbidden_tools: [{name: write, args: {path: spec.py}}]\n")
    (tmp_path / "a.yaml").write_text("id: a\ninput: Hi\n")
    (tmp_path / "b.yaml").write_text("id: b\ninput: Hi\nforbidden_tools:\n  - wipe\n  - {name: write, arg: {}}\n")
    repo = scan(tmp_path)
    assert repo.found[0].scenario.invariants[0].args == {"path": "spec.py"}
    assert "b.yaml:5" in repo.errors[0]
    assert "did you mean `args`?" in repo.errors[0]
