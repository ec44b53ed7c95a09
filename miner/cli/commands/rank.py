from __future__ import annotations

from typing import TYPE_CHECKING

import click

from collector.cli.options import engine_option, json_option, open_store, selection_options, settings_options
from collector.cli.streams import print_json_lines
from collector.common.text import counted, printable

if TYPE_CHECKING:
    from collector.store import TaskMap


SHOWN = 20


@click.command("rank")
@selection_options(days=7)
@click.option("--limit", type=click.IntRange(1), help=f"Only the worst N.  [default: {SHOWN}; all with --json]")
@click.option("--unrated", is_flag=True, help="Only conversations that nobody rated.")
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), help="Decides which runs a large window is compared with.")
@engine_option
@json_option
@settings_options
def command(
    days: float,
    service: str | None,
    environment: str | None,
    limit: int | None,
    unrated: bool,
    seed: int | None,
    task_map: TaskMap | None,
    as_json: bool,
) -> None:
    """List conversations by how likely they failed, with reasons."""
    from collector.common.tables import wrapped_table
    from collector.worker.flush import flush
    from miner.mining.explain_empty import no_conversations
    from miner.mining.progress import bars
    from miner.mining.rank import rank
    from schemas.selection import Selection

    store, selection = open_store(), Selection.last(days, service, environment)
    flush(store)
    with bars() as progress:
        every = rank(store, selection, seed, progress, task_map)
    ranked = [it for it in every if not (unrated and it.user_feedback)]
    if not every:
        click.echo(printable(no_conversations(store, selection)), err=as_json)
    elif as_json:
        print_json_lines(ranked[:limit])
    else:
        rows = [
            [f"{it.score:.1f}", it.service, it.trajectory_id, "; ".join(it.reasons)] for it in ranked[: limit or SHOWN]
        ]
        click.echo(wrapped_table(["Score", "Service", "Turn", "Reasons"], rows))
        click.echo(f"\nThe worst {len(rows)} of {counted(len(ranked), 'conversation')}. To read one: miner show TURN")
