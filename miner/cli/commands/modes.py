from __future__ import annotations

from typing import TYPE_CHECKING

import click

from collector.cli.options import engine_option, json_option, open_store, selection_options, settings_options
from collector.cli.streams import print_json_lines
from collector.common.text import printable

if TYPE_CHECKING:
    from collector.store import TaskMap


@click.command("modes")
@selection_options(days=7)
@engine_option
@json_option
@settings_options
def command(days: float, service: str | None, environment: str | None, task_map: TaskMap | None, as_json: bool) -> None:
    """Group failures by what one fix would cure.

    A failure is a conversation with negative feedback, a label or clear evidence. Each mode stands beside its size in
    the window before.
    """
    from collector.common.tables import wrapped_table
    from collector.worker.flush import flush
    from miner.mining.explain_empty import no_failures
    from miner.mining.modes import modes
    from miner.mining.progress import bars
    from schemas.selection import Selection

    store, selection = open_store(), Selection.last(days, service, environment)
    flush(store)
    with bars() as progress:
        every = modes(store, selection, progress, task_map=task_map)
    found = [mode for mode in every if mode.size]
    headers = ["Mode", "Service", "Size", "Before", "Trend", "Scenario", "Example trace", "Name"]
    rows = [
        [it.mode_id, it.service, it.shown_size, it.previous_size, it.trend, it.coverage, it.examples[0][:32], it.name]
        for it in found
    ]
    if not found:
        click.echo(printable(no_failures(store, selection)), err=as_json)
    elif as_json:
        print_json_lines(found)
    else:
        click.echo(wrapped_table(headers, rows))
