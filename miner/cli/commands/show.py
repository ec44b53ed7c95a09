from __future__ import annotations

from typing import TYPE_CHECKING

import click

from collector.cli.options import json_option, open_store, settings_options
from collector.cli.streams import let_reader_leave, print_json_lines
from collector.common.text import printable

if TYPE_CHECKING:
    from collector.store import Store


@click.command("show")
@click.argument("reference", metavar="ID")
@click.option("--full", is_flag=True, help="Shorten no message or result.")
@json_option
@settings_options
def command(reference: str, full: bool, as_json: bool) -> None:
    """Show a case or a trajectory, in its conversation.

    ID is a case's id or the start of it, or the id of a trajectory or a trace. A case is also found by the id of its
    scenario or conversation.
    """
    from miner.queue import case_queue

    let_reader_leave()
    store = open_store()
    if case := case_queue.find(store, reference):
        _show_case(store, case.case_id, full, as_json)
    else:
        _show_trajectory(store, reference, full, as_json)


def _show_case(store: Store, case_id: str, full: bool, as_json: bool) -> None:
    from miner.cli.prompt import display
    from miner.mining.findings import signals_of
    from miner.queue import case_queue, decisions, review

    review.refresh(store, case_id)
    seen, revisions = review.review(store, case_id), decisions.revisions(store, case_id)
    if as_json:
        label = seen.label and seen.label.model_dump(exclude_defaults=True)
        changes = [revision.model_dump(include={"version", "action", "made_by", "made_at"}) for revision in revisions]
        print_json_lines([case_queue.line(seen.case) | dict(seen.transcript, label=label, revisions=changes)])
        return
    signals = signals_of(store, seen.transcript.turns)
    click.echo(display.heading(seen) + "\n")
    click.echo(display.conversation(seen.transcript, seen.position, seen.case.focus_step, signals, full=full))
    if seen.label and seen.case.status == "labelled":
        click.secho("\nLabel", bold=True)
        click.echo(f"{display.label_rows(seen.label)}\n{display.proof_rows(review.preview(store, seen, seen.label))}")
    if len(revisions) > 1:
        click.secho("\nChanges", bold=True)
        for change in revisions[1:]:
            click.echo(printable(f"  {change.made_at:%Y-%m-%d %H:%M} UTC  {change.action} by {change.made_by}"))


def _show_trajectory(store: Store, reference: str, full: bool, as_json: bool) -> None:
    from collector.store import queries
    from miner.cli.prompt import display
    from miner.mining.findings import signals_of
    from miner.queue import transcripts
    from schemas.errors import NotFoundError

    focus = queries.find(store, reference)
    if focus is None:
        raise NotFoundError(
            f"no case or trajectory has the id {reference!r}. `miner queue` and `miner dump` list them."
        )
    if as_json:
        print_json_lines([focus])
        return
    [frozen] = transcripts.freeze(store, [focus])
    click.echo(click.style(f"Trajectory {focus.id}", bold=True) + printable(f" · {focus.service} · {focus.outcome}\n"))
    at, signals = frozen.position(focus.anchor) or 0, signals_of(store, frozen.turns)
    click.echo(display.conversation(frozen, at, None, signals, full=full))
