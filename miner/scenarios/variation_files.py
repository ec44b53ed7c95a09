"""Writes the variations of scenario files."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from miner.scenarios.loader import Located, scenario_nodes
from miner.scenarios.names import file_stem
from miner.scenarios.variations import NotApplicableError, vary
from miner.scenarios.yaml_reader import read_text
from miner.scenarios.yaml_writer import scenario_text
from miner.tools.effects import Effects
from schemas.scenario import Scenario
from schemas.settings.miner import MiningSettings


class Varied(NamedTuple):
    scenario_id: str  # the original's
    kind: str
    action: Literal["wrote", "unchanged", "kept", "skipped"]
    path: Path | None = None
    reason: str | None = None


def write_variations(
    originals: Sequence[Located], kinds: Sequence[str], settings: MiningSettings, out: Path | None, force: bool
) -> Iterator[Varied]:
    @cache
    def as_written(path: Path) -> dict[str, Scenario]:
        """Without the repo's rules, which would otherwise be copied in and then apply twice."""
        scenarios = (node.validate(Scenario) for node in scenario_nodes(read_text(path), str(path)))
        return {scenario.id: scenario for scenario in scenarios}

    for loaded, source, _ in originals:
        for kind in kinds:
            try:
                variation = vary(as_written(source)[loaded.id], kind, Effects(settings, loaded.tools))
            except NotApplicableError as why:
                yield Varied(loaded.id, kind, "skipped", reason=str(why))
                continue
            path, text = (out or source.parent) / f"{file_stem(variation.id)}.yaml", scenario_text(variation)
            if path.exists() and path.read_text(encoding="utf-8-sig", errors="replace") == text:
                yield Varied(loaded.id, kind, "unchanged", path)
            elif path.exists() and not force:
                yield Varied(
                    loaded.id, kind, "kept", path, "it differs from what would be written; --force replaces it"
                )
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, encoding="utf-8", newline="\n")
                yield Varied(loaded.id, kind, "wrote", path)
