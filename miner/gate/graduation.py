"""Moves scenarios to the regression suite by editing one field of their files, so comments and layout stay."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from collector.common.files import write_atomically
from miner.grading.grader import digest
from miner.scenarios.loader import LocatedScenario, scenario_nodes
from miner.scenarios.yaml_reader import Node, read_text
from schemas.errors import FailmineError


def graduate(found: Sequence[LocatedScenario], digests: Mapping[str, str | None]) -> list[str]:
    """Graduate the scenarios named in `digests`, unless they were edited after the trials. Returns their ids."""
    files: dict[Path, set[str]] = defaultdict(set)
    for scenario, path, _ in found:
        if scenario.suite == "capability" and digests.get(scenario.id) == digest(scenario):
            files[path].add(scenario.id)
    texts = {path: _edited(read_text(path), str(path), ids) for path, ids in files.items()}
    for path, text in texts.items():
        with write_atomically(path) as file:
            file.write(text)
    return sorted(name for ids in files.values() for name in ids)


def _edited(text: str, name: str, ids: set[str]) -> str:
    nodes = scenario_nodes(text, name)
    chosen = [isinstance(node.children, dict) and node.children["id"].typed in ids for node in nodes]
    pieces, done = [], 0
    for start, end, new in sorted(_edit(text, node) for node, mine in zip(nodes, chosen, strict=True) if mine):
        pieces += [text[done:start], new]
        done = end
    edited = "".join([*pieces, text[done:]])
    wanted = [{**n.value, "suite": "regression"} if mine else n.value for n, mine in zip(nodes, chosen, strict=True)]
    try:
        safe = [node.value for node in scenario_nodes(edited, name)] == wanted
    except FailmineError:
        safe = False
    if not safe:  # as when other scenarios borrow this one's fields through an alias
        names = ", ".join(sorted(ids))
        raise FailmineError(f"{name} cannot be edited safely. Set `suite: regression` yourself for {names}.")
    return edited


def _edit(text: str, node: Node) -> tuple[int, int, str]:
    """The span of text to replace, and with what."""
    assert isinstance(node.children, dict)
    suite = node.children.get("suite")
    if suite and suite.start > node.start:  # otherwise it was merged in from above
        word = json.dumps("regression") if node.flow else "regression"
        return suite.start, suite.end, word if suite.end > suite.start else f" {word}"
    after_id = node.children["id"].end
    line = text[text.rfind("\n", 0, after_id) + 1 : after_id]
    newline = "\r\n" if "\r\n" in text else "\n"
    indent = " " * (len(line) - len(line.lstrip("- ")))
    if node.flow:
        alone = node.children["id"].line > node.line
        return after_id, after_id, f',{newline + indent if alone else " "}"suite": "regression"'
    line_end = end if (end := text.find(newline, after_id)) >= 0 else len(text)
    return line_end, line_end, f"{newline}{indent}suite: regression"
