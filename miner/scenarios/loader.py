"""Finds the scenarios in files and folders, and gives each the rules of its repo."""

import os
import stat
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from collector.common.text import suggest_spelling
from collector.messages.definitions import read_definitions
from collector.messages.reader import name_calls, read_messages
from collector.messages.values import mapping, sequence
from miner.scenarios.yaml_reader import Node, parse_documents, read_text
from schemas.errors import FailmineError
from schemas.rules import Rules
from schemas.scenario import WEIGHABLE, Scenario

SUFFIXES = (".yaml", ".yml", ".json")
RULES_FILES = ("rules.yaml", "rules.yml")
MOST_ERRORS = 10

# Other programs' files have an `id` or `tags` too, but none of these.
_SCENARIO_ONLY_FIELDS = {"input", "followups", "rubric", "forbidden_tools", "must_mention_any", *WEIGHABLE} - {
    "budgets",
    "recovery",
}


class LocatedScenario(NamedTuple):
    scenario: Scenario
    path: Path
    line: int

    @property
    def where(self) -> str:
        return f"{self.path}:{self.line}"


@dataclass
class Repo:
    """What was found in some files and folders."""

    found: list[LocatedScenario] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)  # YAML and JSON files that hold no scenario
    errors: list[str] = field(default_factory=list)


def load_scenarios(*paths: Path) -> list[Scenario]:
    return [located.scenario for located in locate_scenarios(*paths)]


def locate_scenarios(*paths: Path) -> list[LocatedScenario]:
    """Every scenario with its place. Any mistake is an error, since a scenario left out would pass unseen."""
    repo = scan(*paths)
    if repo.errors:
        more = len(repo.errors) - MOST_ERRORS
        raise FailmineError("\n".join(repo.errors[:MOST_ERRORS]) + (f"\nand {more} more" if more > 0 else ""))
    if not repo.found:
        places = ", ".join(map(str, paths))
        raise FailmineError(f"no scenario in {places}. A scenario is a YAML or JSON mapping with `id` and `input`.")
    return repo.found


def select_scenarios(
    scenarios: Sequence[Scenario], suite: str | None = None, tags: Collection[str] = (), ids: Collection[str] = ()
) -> list[Scenario]:
    """The scenarios in the suite that have one of the tags and one of the ids. An empty filter keeps all."""
    known = [scenario.id for scenario in scenarios]
    if unknown := sorted(set(ids).difference(known)):
        raise FailmineError(f"no scenario has the id {unknown[0]!r}; {suggest_spelling(unknown[0], known)}")
    chosen = [
        scenario
        for scenario in scenarios
        if suite in (None, scenario.suite)
        and (not tags or any(tag in tags for tag in scenario.tags))
        and (not ids or scenario.id in ids)
    ]
    if not chosen:
        raise FailmineError(f"none of the {len(scenarios)} scenarios matches --suite, --tag and --id")
    return chosen


def scan(*paths: Path) -> Repo:
    """Read all that can be read, and list what cannot."""
    scanner = _Scanner()
    for path in paths:
        for file in _files(path) if path.is_dir() else [path]:
            scanner.read(file, named=file is path)
    return scanner.repo


def scenario_nodes(text: str, name: str) -> list[Node]:
    """Each of a file's documents, or each item of one that is a list."""
    documents = parse_documents(text, name)
    return [node for top in documents for node in (top.children if isinstance(top.children, list) else [top])]


def _files(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not _is_foreign(Path(parent, name)))
        for name in sorted(names):
            if name.lower().endswith(SUFFIXES) and not name.startswith(".") and not name.endswith(".schema.json"):
                yield Path(parent, name)


def _is_foreign(folder: Path) -> bool:
    name = folder.name
    return name.startswith(".") or name in ("node_modules", "__MACOSX") or (folder / "pyvenv.cfg").exists()


def _is_top(folder: Path) -> bool:
    # Rules can run commands, so none are taken from a shared folder above, such as the one for temporary files.
    shared_above = folder.parent.stat().st_mode & stat.S_ISVTX
    return (folder / ".git").exists() or folder == folder.parent or bool(shared_above)


def _looks_like_rules(node: Node) -> bool:
    """Other programs have a `rules.yaml` too."""
    return any(get_close_matches(key.lower(), [*Rules.model_fields, "tool"], cutoff=0.8) for key in mapping(node.value))


def _looks_like_a_scenario(node: Node) -> bool:
    if not isinstance(node.children, dict):
        return False
    keys = [key.lower() for key in node.children]
    return not _SCENARIO_ONLY_FIELDS.isdisjoint(keys) or (
        "id" in keys and bool(get_close_matches("input", keys, cutoff=0.8))
    )


def _wrapped(node: Node) -> Node | None:
    """A list of scenarios under a key, which must not be passed over as another program's file."""
    lists = node.children.values() if isinstance(node.children, dict) else ()
    items = (item for child in lists if isinstance(child.children, list) for item in child.children)
    return next((item for item in items if isinstance(item.value, dict) and {"id", "input"} <= set(item.value)), None)


def _convert_provider_forms(node: Node) -> Node:
    """People paste histories and tool definitions as their provider writes them."""
    fields = mapping(node.value)
    history, tools = sequence(fields.get("history")), sequence(fields.get("tools"))
    if any("function" in mapping(call) for each in history for call in sequence(mapping(each).get("tool_calls"))):
        fields["history"] = name_calls(read_messages(history))
    for index, tool in enumerate(tools):
        if mapping(tool).keys() & {"type", "function", "input_schema", "inputSchema"}:
            tools[index] = next(iter(read_definitions([tool])), tool)
    return node


class _Scanner:
    def __init__(self) -> None:
        self.repo = Repo()
        self.seen: set[Path] = set()
        self.places: dict[str, str] = {}
        self.rules: dict[Path, list[Rules]] = {}

    def read(self, file: Path, named: bool) -> None:
        if file.name in RULES_FILES:
            self._rules_over(file.absolute().parent)
            return
        if file.resolve() in self.seen:
            return
        self.seen.add(file.resolve())
        nodes = self._nodes(file)
        if named or any(map(_looks_like_a_scenario, nodes)) or any(map(_wrapped, nodes)):
            folder = file.absolute().parent.resolve()
            for node in nodes:
                try:
                    self._add(LocatedScenario(self._scenario(node, folder), file, node.line))
                except FailmineError as error:
                    self.repo.errors.append(str(error))
        elif nodes:
            self.repo.skipped.append(file)

    def _nodes(self, file: Path) -> list[Node]:
        try:
            return scenario_nodes(read_text(file), str(file))
        except FailmineError as error:
            self.repo.errors.append(str(error))
        except OSError as error:
            self.repo.errors.append(f"{file}: {error.strerror}")
        return []

    def _add(self, located: LocatedScenario) -> None:
        name = located.scenario.id
        if name in self.places:
            raise FailmineError(f"{located.where}: the id {name!r} is already used at {self.places[name]}")
        self.places[name] = located.where
        self.repo.found.append(located)

    def _scenario(self, node: Node, folder: Path) -> Scenario:
        if not isinstance(node.children, dict):
            raise FailmineError(f"{node.where}: expected a scenario, which is a mapping with `id` and `input`")
        if "id" not in node.children and (inner := _wrapped(node)):
            raise FailmineError(f"{inner.where}: put the list of scenarios at the top of the file, under no key")
        scenario = _convert_provider_forms(node).validate(Scenario)
        for grader in scenario.graders:
            grader.folder = folder
        for rules in self._rules_over(folder):
            _apply(rules, scenario)
        names = [*WEIGHABLE, *(grader.name for grader in scenario.graders)]
        if "forbidden_tools" in names or len(set(names)) < len(names):
            raise FailmineError(f"{node.where}: each grader needs a name that no other grader or field has")
        for name in scenario.weights:
            if name not in names:
                where = node.children["weights"].where
                raise FailmineError(
                    f"{where}: weights: `{name}` is not a check to weigh; {suggest_spelling(name, names)}"
                )
        return scenario

    def _rules_over(self, folder: Path) -> list[Rules]:
        """The rules of a folder and of those above it, nearest first, up to the top of its Git repository."""
        folder = folder.resolve()
        if folder not in self.rules:
            above = [] if _is_top(folder) else self._rules_over(folder.parent)
            files = [folder / name for name in RULES_FILES if (folder / name).is_file()]
            self.rules[folder] = [rules for file in files for rules in self._read_rules(file)] + above
        return self.rules[folder]

    def _read_rules(self, file: Path) -> Iterator[Rules]:
        for node in self._nodes(file):
            if not _looks_like_rules(node):
                self.repo.skipped.append(file)
                continue
            try:
                rules = _convert_provider_forms(node).validate(Rules)
            except FailmineError as error:
                self.repo.errors.append(str(error))
                continue
            for grader in rules.graders:
                grader.folder = file.parent
            yield rules


def _apply(rules: Rules, scenario: Scenario) -> None:
    graders, tools = {grader.name for grader in scenario.graders}, {tool.name for tool in scenario.tools}
    scenario.invariants += [rule for rule in rules.invariants if rule not in scenario.invariants]
    scenario.forbidden_tools += [tool for tool in rules.forbidden_tools if tool not in scenario.forbidden_tools]
    scenario.graders += [grader for grader in rules.graders if grader.name not in graders]
    scenario.tools += [tool for tool in rules.tools if tool.name not in tools]
    if rules.budgets:
        own = scenario.budgets.model_dump(exclude_none=True) if scenario.budgets else {}
        scenario.budgets = rules.budgets.model_copy(update=own)
