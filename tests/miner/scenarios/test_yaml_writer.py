import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from miner.scenarios.yaml_reader import parse_document
from miner.scenarios.yaml_writer import scenario_text, yaml_text
from schemas.scenario import Scenario

READERS = (yaml.safe_load, YAML(typ="safe", pure=True).load, lambda text: parse_document(text, "test").value)


@pytest.mark.parametrize(
    "text",
    [
        *("123456", "no", "007", "089", "1e3", "2026-01-02", "0o17", "0x1F", "1_000", "12:30", ".5", "+1", "-.inf"),
        *("y", "N", "On", "null", "~", "", "<<", "=", "2026-01-02T09:00:00Z", "2026-01-02 09:00:00"),
    ],
)
def test_text_that_looks_like_another_type_is_quoted(text):
    written = yaml_text({"input": text, "args": {text: [text]}})
    assert f'input: "{text}"' in written
    assert all(read(written) == {"input": text, "args": {text: [text]}} for read in READERS)


def test_quotes_commas_backslashes_and_line_ends_are_encoded_once():
    text = 'He said "yes", then C:\\new\nand left'
    assert yaml_text({"output": text}) == 'output: |-\n  He said "yes", then C:\\new\n  and left\n'


TEXT = st.text() | st.lists(st.sampled_from([*" \n\t\r:#-?'\"\\{[,é😀\x85\u2028", "word " * 9, "---", "..."])).map(
    "".join
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=6,
)


@pytest.mark.slow
@settings(derandomize=True, max_examples=200, deadline=None)
@given(TEXT, VALUES)
def test_any_scenario_reads_back_the_same_under_both_versions(text, value):
    scenario = Scenario(id="a", input=text, rubric=text, source=text, context={"value": value})
    for read in READERS:
        assert Scenario.model_validate(read(scenario_text(scenario))) == scenario


def test_markdown_keeps_its_lines_and_no_line_of_the_file_ends_in_a_space():
    text = '**Flights**  \n  1. "DTW" → PHX  \n\n' + "word " * 30 + "end"
    written = yaml_text({"content": text})
    assert written.splitlines()[:3] == ['content: "\\', "  **Flights**  \\n\\", '  \\  1. \\"DTW\\" → PHX  \\n\\n\\']
    assert [len(line.split()) for line in written.splitlines()[3:]] == [21, 10]
    assert " \n" not in written
    assert all(read(written) == {"content": text} for read in READERS)
