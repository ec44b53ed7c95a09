from __future__ import annotations

from typing import TYPE_CHECKING

import click

from collector.cli.options import engine_option, open_store, settings_options

if TYPE_CHECKING:
    from collector.store import Store, TaskMap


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

    from collector.admin.rebuild import interrupted, rebuild

    store = open_store()
    if interrupted(store) and not restart:
        click.echo("Resuming an interrupted rebuild.", err=True)
    with tqdm(desc="Rebuilding", unit=" batches", disable=None) as bar:
        for progress in rebuild(store, restart, task_map):
            bar.total = progress.total
            bar.update(progress.done - bar.n)
    lines = [*_mend(store, drop_damaged), *_about_quarantine(store, drop_set_aside)]
    with store.query() as duck:
        count = duck.execute("SELECT count(*) FROM trajectories").fetchall()[0][0]
    click.echo("\n".join([f"Rebuilt. Trajectories in the store: {count:,}.", *lines]))


def _mend(store: Store, drop: bool) -> list[str]:
    from collector.admin import repair
    from collector.maintenance.gc import collect
    from collector.maintenance.retention import discard_damaged
    from collector.store import integrity
    from collector.worker.flush import flush

    before = integrity.check(store)
    losses = repair.mend(store)
    # A file that cannot be read may be whole.
    dropped = {loss.name for loss in losses if drop and loss.damage != "unreadable"}
    lines = [f"Mended from raw spans: {name}." for name in sorted(before.keys() - {loss.name for loss in losses})]
    for name, damage, traces in losses:
        cost = f"No whole raw spans are left for {traces:,} of its traces" if traces else "Its spans cannot be rebuilt"
        outcome = "Given up" if name in dropped else "Not mended"
        lines.append(f"{outcome}: {integrity.describe({name: damage})}. {cost}.")
    if len(dropped) < len(losses):
        lines.append("Put each back or make it readable, or restore a backup. `--drop-damaged` gives up what is lost.")
    if before:
        with store.catalog.lock("upkeep"):
            discard_damaged(store, dropped)
            collect(store)
        flush(store)
    return lines


def _about_quarantine(store: Store, drop: bool) -> list[str]:
    from collector.store import quarantine

    with store.catalog.write() as db:
        if not (held := quarantine.summary(db)):
            return []
        if drop:
            quarantine.remove_all(db)
    return [f"Given up: {held}." if drop else f"Not mended: {held}. `--drop-set-aside` gives them up."]
