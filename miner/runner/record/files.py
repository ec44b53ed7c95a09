"""Writes recorded look-ups into a scenario's file."""

from collections.abc import Sequence
from pathlib import Path

import yaml

from collector.common.files import write_atomically
from miner.scenarios.added_results import add_results
from miner.scenarios.loader import scenario_nodes
from miner.scenarios.yaml_reader import read_text
from schemas.errors import FailmineError
from schemas.replay import RecordedResult

MAX_ADDED_MIB = 1


def write_lookups(path: Path, scenario_id: str, results: Sequence[RecordedResult]) -> None:
    """Raises FailmineError, and leaves the file as it is, unless the new text reads back with just these added."""
    before = read_text(path).replace("\r\n", "\n")
    try:
        after = add_results(before, scenario_id, results)
    except yaml.YAMLError:
        raise FailmineError("the file must be YAML in block style") from None
    if len(after.encode()) - len(before.encode()) > MAX_ADDED_MIB << 20:
        raise FailmineError(f"they are over the limit of {MAX_ADDED_MIB} MiB. Add a part of them to the label")
    expected = [node.value for node in scenario_nodes(before, str(path))]
    for scenario in (each for each in expected if str(each["id"]) == scenario_id):
        added = [result.model_dump(mode="json", exclude_defaults=True) for result in results]
        scenario["tool_results"] = added + scenario.get("tool_results", [])
    if [node.value for node in scenario_nodes(after, str(path))] != expected:
        raise FailmineError("the file's layout has no place for them. Put `tool_results:` on a line of its own")
    with write_atomically(path) as file:
        file.write(after)
