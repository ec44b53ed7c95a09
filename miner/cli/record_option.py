"""`miner run --record`: adds what the agent looked up to the scenarios' files, and says so."""

from collections.abc import Sequence

import click

from collector.cli.options import open_store
from collector.common.text import printable
from collector.store import Store
from miner.labels.scenario import build
from miner.queue import case_queue, transcripts
from miner.runner.record.files import write_lookups
from miner.runner.record.lookups import missing_lookups
from miner.runner.record.stand_ins import StandIn
from miner.scenarios.loader import LocatedScenario
from schemas.errors import FailmineError
from schemas.results import Graded
from schemas.scenario import Scenario
from schemas.settings import Settings


def record_lookups(located: Sequence[LocatedScenario], results: Sequence[Graded], settings: Settings) -> None:
    has_store = settings.storage.shared or (settings.data / "catalog.sqlite").exists()
    store = open_store() if has_store and any(each.scenario.provenance for each in located) else None
    found = False
    for scenario, path, _ in located:
        trials = [result.trial for result in results if result.scenario_id == scenario.id and result.trial]
        known = _exported_stand_ins(store, scenario) if store and trials else []
        if missing := missing_lookups(scenario, trials, settings, known):
            found, tools = True, ", ".join(dict.fromkeys(result.name for result in missing))
            try:
                write_lookups(path, scenario.id, missing)
                said = f"Recorded {len(missing)} of its look-ups in {path}: {tools}."
            except (FailmineError, OSError) as error:
                said = f"Could not record its look-ups ({tools}) in {path}: {error}."
            click.echo(printable(f"{scenario.id}: {said}"), err=True)
    if not found:
        click.echo("Nothing was recorded: no trial showed a real look-up that the recordings lack.", err=True)


def _exported_stand_ins(store: Store, scenario: Scenario) -> list[StandIn]:
    """None are known unless this store holds the scenario's case."""
    if source := scenario.provenance:
        for case, label in case_queue.labels(store, source.service):
            if case.case_id == source.case_id:
                frozen = transcripts.read_transcript(store, case.case_id)
                preview = build(case, frozen, label, store.settings.redaction, store.settings.mining)
                return [StandIn(each.original, each.stand_in, each.kind) for each in preview.replacements]
    return []
