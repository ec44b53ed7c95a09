import json
import re
import textwrap

import jsonschema
import pytest

from miner.scenarios import yaml_reader
from miner.scenarios.loader import load_scenarios, scan
from miner.scenarios.yaml_reader import parse_document
from schemas.errors import FailmineError, TooLargeError
from schemas.rules import Rules
from schemas.scenario import Scenario
from tests.support.commands import miner
from tests.support.paths import ROOT
from tests.support.trials import lines_of


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(textwrap.dedent(text).encode())
    return folder


def load(tmp_path, text):
    return load_scenarios(write(tmp_path, {"s.yaml": text}) / "s.yaml")


def test_a_list_of_short_scenarios_loads(tmp_path):
    text = """
    - id: swap_size
      input: "Swap the boots for a size 9"
      context: { user_id: "u-7", stock: "low" }
      expected_tools: [find_item, start_exchange]
      expected_outcome: polite_refusal
      rubric: "Must offer another colour"
    - {id: greeting, input: Hello}
    ---
    id: third
    input: Hi
    """
    first, second, third = load(tmp_path, text)
    assert [call.name for call in first.expected_calls] == ["find_item", "start_exchange"]
    assert (first.expected_outcome, second.expected_tools, third.id) == ("polite_refusal", None, "third")


def test_typed_values_mean_what_they_say(tmp_path):
    text = """
    id: 1e3
    input: no
    followups: [yes, 42, true]
    trace_id: 12345678901234567890123456789012
    must_mention: [54.10, 007]
    tags:
    suite: Regression
    valid_args: yes
    frozen_time: 2026-01-02 09:30:00
    rubric: [Be kind, 100]
    context: {country: NO, zip: 02134, day: 2026-01-02, at: 12:30, n: 1e3, m: -5, ok: true, 7: ~, v: 1_000, e: .inf}
    """
    [scenario] = load(tmp_path, text)
    assert (scenario.id, scenario.input, scenario.followups) == ("1e3", "no", ["yes", "42", "true"])
    assert (scenario.trace_id, scenario.must_mention) == ("12345678901234567890123456789012", ["54.10", "007"])
    assert (scenario.tags, scenario.valid_args, scenario.rubric_items) == ([], True, ["Be kind", "100"])
    assert (scenario.suite, scenario.frozen_time.isoformat()) == ("regression", "2026-01-02T09:30:00+00:00")
    texts = {"country": "NO", "zip": "02134", "day": "2026-01-02", "at": "12:30", "v": "1_000", "e": ".inf"}
    assert scenario.context == {**texts, "n": 1000.0, "m": -5, "ok": True, "7": None}


@pytest.mark.parametrize("style", [{}, {"indent": "\t"}, {"ensure_ascii": False}, {"separators": (",", ":")}])
def test_json_reads_as_json(style):
    value = {"input": "🙂 a \u2028 b\x85\x7f \\ud83d /", "small": 1e-05, "list": [None, -0.5]}
    assert parse_document(json.dumps(value, **style), "s.json").value == value


@pytest.mark.parametrize(
    ("tail", "message"),
    [
        ("expected_tool: [a]", "s.yaml:3: expected_tool: unknown field; did you mean `expected_tools`?"),
        ("match: supreset", "s.yaml:3: match: Input should be 'strict', 'unordered', 'subset' or 'superset', not 'sup"),
        ("expected_tools:\n- a\n- name: b\n  arg: {}", "s.yaml:6: expected_tools.1.arg: unknown field; did you mean"),
        ("expected_tools: [a]\nargs_overrides:\n  a: ignor", "s.yaml:5: args_overrides.a: Input should be 'exact'"),
        ("expected_tools: [a]\nargs_overrides: {b: ignore}", "s.yaml:4: args_overrides: 'b' is not in expected_tools"),
        ("expected_tools: [{name: a, args: {id: 1}}]\nargs_overrides: {a: [di]}", "s.yaml:4: args_overrides: no exp"),
        ("invariants:\n- {tool: a}", "s.yaml:4: invariants.0: state a rule"),
        ("must_mention: R-99", "s.yaml:3: must_mention: Input should be a valid list; write [R-99]"),
        ("must_mention: [' ']", "s.yaml:3: must_mention.0: must not be blank"),
        ("must_mention:\n- Total: 5", "s.yaml:4: must_mention.0: Input should be a valid string; text with a colon"),
        ("must_match: ['(']", "s.yaml:3: must_match: '(' is not a usable regular expression"),
        ("weights: {must_mentoin: 2}", "s.yaml:3: weights: `must_mentoin` is not a check to weigh; did you mean"),
        ("input: again", "s.yaml:3: `input` is given twice; first on line 2"),
        ("rubric: Say: no", "s.yaml:3: not valid YAML or JSON: mapping values are not allowed"),
        ("rubric: !!python/name:os.system", "s.yaml:3: the tag"),
        ("suite:\u00a0regression\ntags: []", "Indent with plain spaces"),
        ("tags: &a [*a]", "s.yaml:3: *a names nothing above it"),
        ("---\nid: t", "s.yaml:4: `input` is missing"),
        ("---\nid: s\ninput: b", "s.yaml:4: the id 's' is already used at"),
        ("history:\n- {role: user, contnet: Hi}", "s.yaml:4: history.0.contnet: unknown field; did you mean `content`"),
        ("tools:\n- {name: a, paramters: {}}", "s.yaml:4: tools.0.paramters: unknown field"),
    ],
)
def test_a_mistake_names_its_file_and_line(tmp_path, tail, message):
    with pytest.raises(FailmineError, match=re.escape(message)):
        load(tmp_path, f"id: s\ninput: Help\n{tail}\n")


def test_a_history_and_tools_may_be_pasted_in_openai_form(tmp_path):
    text = """
    id: a
    input: And now?
    history:
      - {role: assistant, tool_calls: [{id: c, type: function, function: {name: find, arguments: '{"n": 1}'}}]}
      - {role: tool, tool_call_id: c, content: ok}
    tools: [{type: function, function: {name: find, parameters: {type: object}}}]
    """
    [scenario] = load(tmp_path, text)
    assert (scenario.history[0].tool_calls[0].args, scenario.history[1].call_id) == ({"n": 1}, "c")
    assert (scenario.tools[0].name, scenario.tools[0].parameters) == ("find", {"type": "object"})


def test_aliases_and_merges(tmp_path):
    text = "- &a {id: a, input: &n 7, tags: [x]}\n- {<<: *a, id: b, context: {n: *n}}"
    _, second = load(tmp_path, text)
    assert (second.id, second.input, second.tags, second.context) == ("b", "7", ["x"], {"n": 7})


def test_an_anchor_may_be_defined_again_and_used_in_a_later_document(tmp_path):
    text = "{id: a, input: &n x}\n---\n{id: b, input: *n, tags: [&n y]}\n---\n{id: c, input: *n}"
    assert [scenario.input for scenario in load(tmp_path, text)] == ["x", "x", "y"]


def test_limits(tmp_path, monkeypatch):
    assert parse_document("[" * 100 + "1" + "]" * 100, "s").height == 100
    monkeypatch.setattr(yaml_reader, "MAX_VALUES", 10_000)
    monkeypatch.setattr(yaml_reader, "MAX_FILE_BYTES", 10_000)
    laughs = "- &a0 [x]\n" + "".join(f"- &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
    deep_by_alias = "- &a0 [x]\n" + "".join(f"- &a{n + 1} [*a{n}]\n" for n in range(110))
    for text in ("[" * 100_000, laughs, deep_by_alias, f"[&a {'x' * 1000}{', *a' * 11}]"):
        with pytest.raises(TooLargeError, match="limit"):
            parse_document(text, "s")
    with pytest.raises(FailmineError, match="over the limit"):
        load(tmp_path, "#" * 10_001)


def test_other_files_in_a_repo_are_not_scenarios(tmp_path):
    files = {
        "support/a.yml": "\ufeffid: a\r\ninput: Hi\r\n",
        "scenario.schema.json": json.dumps(Scenario.model_json_schema()),
        "baseline.json": '{"baseline_format": 1, "scenarios": {}}',
        ".github/workflows/ci.yml": "on: push",
        "node_modules/x/a.json": "{",
        "azure-pipelines.yml": "steps: [{id: a, inputs: {}}]",
        "fixtures/orders.json": '[{"id": 1, "tags": []}]',
    }
    repo = scan(write(tmp_path, files), tmp_path / "support")
    assert ([each.scenario.id for each in repo.found], repo.errors) == (["a"], [])
    assert {path.name for path in repo.skipped} == {"baseline.json", "azure-pipelines.yml", "orders.json"}


@pytest.mark.parametrize("text", ["id: a\nimput: Hi", "ID: a\nInput: Hi", "scenarios:\n- {id: a, input: Hi}"])
def test_a_mistyped_scenario_is_not_passed_over(tmp_path, text):
    assert scan(write(tmp_path, {"a.yaml": text})).errors


def test_rules_reach_every_scenario_below_them_up_to_the_repos_top(tmp_path):
    files = {
        "rules.yaml": "forbidden_tools: [outside]",
        "repo/.git/HEAD": "",
        "repo/rules.yaml": "forbidden_tools: [wipe]\nbudgets: {steps: 9, tokens: 9}",
        "repo/rules.yml": "graders: [{name: g, command: [x]}]",
        "repo/shop/rules.yaml": "invariants: [{max_calls: 5}]",
        "repo/shop/a.yaml": "id: a\ninput: Hi\nbudgets: {steps: 3}\nweights: {g: 2}",
        "repo/b.yaml": "id: b\ninput: Hi",
    }
    [alone] = load_scenarios(write(tmp_path, files) / "repo/shop/a.yaml")
    other, same = load_scenarios(tmp_path / "repo")
    assert (alone, other.invariants) == (same, [])
    assert (alone.forbidden_tools, alone.budgets.steps, alone.budgets.tokens) == (["wipe"], 3, 9)
    assert (alone.invariants[0].max_calls, alone.graders[0].folder) == (5, tmp_path.resolve() / "repo")


def test_rules_of_another_program_or_in_a_shared_folder_are_not_taken(tmp_path):
    files = {"rules.yaml": "forbidden_tools: [a]", "mine/rules.yaml": "groups: []", "mine/a.yaml": "id: a\ninput: Hi"}
    write(tmp_path, files).chmod(0o1700)
    assert load_scenarios(tmp_path / "mine")[0].forbidden_tools == []
    assert "did you mean `invariants`" in scan(write(tmp_path, {"mine/rules.yaml": "invariant: []"})).errors[0]


def test_the_published_schema_agrees_with_the_loader():
    validator = jsonschema.Draft202012Validator(Scenario.model_json_schema())
    good = {"id": "a", "input": "b", "expected_tools": ["a", {"name": "b"}], "args_overrides": {"a": "exact"}}
    assert validator.is_valid({**good, "rubric": ["x"]})
    assert not validator.is_valid({**good, "match": "loose"})
    assert all(field.get("description") for field in Scenario.model_json_schema()["properties"].values())


def test_the_manual_names_every_field_and_its_examples_load():
    manual = (ROOT / "docs/reference/scenarios.md").read_text()
    schema = Scenario.model_json_schema()
    own = [schema, *(part for name, part in schema["$defs"].items() if name not in ("Message", "ToolDefinition"))]
    assert {name for part in own for name in part.get("properties", ()) if f"`{name}`" not in manual} == set()
    for example in re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL):
        if example.startswith("# rules.yaml"):
            parse_document(example, "example").validate(Rules)
        else:
            parse_document(("" if "input:" in example else "id: a\ninput: b\n") + example, "example").validate(Scenario)


def test_check_reports_every_problem_at_once(tmp_path):
    tools = "tools: [{name: create_refund, parameters: {properties: {order: {type: string}}}}]"
    expected = "[create_refnud, {name: create_refund, args: {order: 7}}]"
    files = {
        "a.yaml": "id: a\ninput: Refund it\nexpected_tools: [wipe]\nforbidden_tools: [wipe]",
        "b.yaml": "id: b\ninput: refund  IT\nmust_mention: [x]\nproof: passes_source",
        "c.yaml": "id: c\ninput: x\nmatch: nope",
        "d.yaml": "id: d\ninput: y\nrubric: Be kind",
        "e.yaml": f"id: e\ninput: z\n{tools}\nexpected_tools: {expected}",
    }
    result = miner("check", write(tmp_path, files), "--json")
    *remarks, last = lines_of(result)
    assert {(remark["scenario_id"], remark["kind"]) for remark in remarks} == {
        *[(None, "invalid"), ("a", "contradiction"), ("b", "duplicate"), ("b", "unproved")],
        *[("d", "no_check"), ("e", "unknown_tool"), ("e", "schema")],
    }
    assert (result.exit_code, last["summary"]["errors"]) == (1, 2)
    assert miner("check", tmp_path / "d.yaml").exit_code == 0
    assert miner("check", tmp_path / "d.yaml", "--strict").exit_code == 1


@pytest.mark.parametrize(
    ("text", "fix"),
    [("tags:\n  - a\n\t- b", "Indent with plain spaces"), ('{\n  // why\n  "id": "a"\n}', "JSON has no comments")],
)
def test_a_syntax_error_names_its_fix(text, fix):
    with pytest.raises(FailmineError, match=fix):
        parse_document(text, "s.yaml")


def test_a_stray_space_does_not_let_a_forbidden_tool_through(tmp_path):
    [scenario] = load(tmp_path, '{"id": "s", "input": " a", "forbidden_tools": ["delete "], "must_match": [" a"]}')
    assert (scenario.forbidden_tools, scenario.input, scenario.must_match) == (["delete"], " a", [" a"])
