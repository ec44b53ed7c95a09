from __future__ import annotations

from typing import TYPE_CHECKING

import click

from collector.cli.options import engine_option, open_store, settings_options

if TYPE_CHECKING:
    from collector.store import TaskMap


@click.command("rebuild")
@click.option("--restart", is_flag=True, help="Begin again, instead of resuming an interrupted rebuild.")
@click.option("--drop-damaged", is_flag=True, help="Give up the damaged and missing files that cannot be mended.")
@click.option("--drop-set-aside", is_flag=True, help="Give up the requests that still cannot be stored.")
@engine_option
@settings_options
def command(restart: bool, drop_damaged: bool, drop_set_aside: bool, task_map: TaskMap | None) -> None:
    """Redo every trajectory from its raw spans.

    Run it after an upgrade, after changing the [normalize] settings, or when a file is damaged. Feedback, cases and
    labels stay.
    """
    from tqdm import tqdm

    from collector.admin import repair
    from collector.admin.rebuild import interrupted, rebuild

    store = open_store()
    if interrupted(store) and not restart:
        click.echo("Resuming an interrupted rebuild.", err=True)
    with tqdm(desc="Rebuilding", unit=" batches", disable=None) as bar:
        for progress in rebuild(store, restart, task_map):
            bar.total = progress.total
            bar.update(progress.done - bar.n)
    lines = [*repair.repair_files(store, drop_damaged), *repair.report_quarantine(store, drop_set_aside)]
    with store.query() as duck:
        count = duck.execute("SELECT count(*) FROM trajectories").fetchall()[0][0]
    click.echo("\n".join([f"Rebuilt. Trajectories in the store: {count:,}.", *lines]))
