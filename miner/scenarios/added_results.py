"""The results that `miner run --record` adds to a scenario's file.

Comments mark them, so the rest of the file keeps its bytes, and export can tell them from an edit.
"""

import re
import textwrap
from collections.abc import Sequence

import yaml

from miner.scenarios.yaml_reader import parse_documents
from miner.scenarios.yaml_writer import yaml_text
from schemas.errors import FailmineError
from schemas.replay import RecordedResult

_BEGIN, _END = "# Added by miner run --record", "# End of what was added"
_KEY = "tool_results:  # added by miner run --record"
_ADDED = re.compile(rf"^( *){_BEGIN}\n(.*?)^\1{_END}\n", re.MULTILINE | re.DOTALL)
_ADDED_KEY = re.compile(rf"^ *{_KEY}\n", re.MULTILINE)


def add_results(text: str, scenario_id: str, results: Sequence[RecordedResult]) -> str:
    """A file's text, with these results first in one scenario's `tool_results`."""
    fields, lines = _fields(text, scenario_id), text.split("\n")
    key, listed = fields.get("tool_results", (None, None))
    if key and isinstance(listed, yaml.SequenceNode) and not listed.flow_style:
        at, indent, head = key.start_mark.line + 1, listed.start_mark.column, ""
    elif fields and not key:
        before = fields.get("model_replies") or fields.get("tools") or [*fields.values()][-1]
        at, indent = before[0].start_mark.line, before[0].start_mark.column + 2
        head = " " * (indent - 2) + f"{_KEY}\n"
    else:
        raise FailmineError("the scenario and its `tool_results` must be YAML in block style, with no {} or []")
    items = yaml_text([result.model_dump(mode="json", exclude_defaults=True) for result in results])
    block = head + textwrap.indent(f"{_BEGIN}\n{items}{_END}", " " * indent)
    return "\n".join([*lines[:at], block, *lines[at:]])


def without_added(text: str) -> str:
    return _ADDED_KEY.sub("", _ADDED.sub("", text))


def carry_added(before: str, after: str) -> str:
    """The new text of a file of one scenario, with what was added to the old. Its own result for a call wins."""
    blocks = [textwrap.dedent(found[2]) for found in _ADDED.finditer(before)]
    if not blocks:
        return after
    lists = [node for block in blocks for node in parse_documents(block, "the results that --record added")]
    added = [
        item.validate(RecordedResult) for each in lists if isinstance(each.children, list) for item in each.children
    ]
    scenario = parse_documents(after, "the scenario")[0].value
    own = [(result["name"], result.get("args")) for result in scenario.get("tool_results", ())]
    kept = [result for result in added if (result.name, result.args) not in own]
    return add_results(after, scenario["id"], kept) if kept else after


def _fields(text: str, scenario_id: str) -> dict[str, tuple[yaml.Node, yaml.Node]]:
    """The nodes of each key and value of a scenario. There are none unless it is in block style."""
    for top in yaml.compose_all(text, yaml.SafeLoader):
        for node in top.value if isinstance(top, yaml.SequenceNode) else [top]:
            if isinstance(node, yaml.MappingNode) and not node.flow_style:
                fields = {key.value: (key, value) for key, value in node.value}
                if "id" in fields and fields["id"][1].value == scenario_id:
                    return fields
    return {}
